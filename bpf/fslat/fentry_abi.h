/* What bpf/fslat/fentry.h exchanges with cmd/fslat/fentry.c. */
#pragma once

#define FENTRY_SECTION "each_fentry"
#define FEXIT_SECTION "each_fexit"

/* Stands in the code for the constant that each copy of a program is given. */
#define FENTRY_PLACEHOLDER 0x7a3c5e19d4b2f681ULL

#define FENTRY_MOST_ARGUMENTS 6
