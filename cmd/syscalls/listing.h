/* `syscalls --list`: each call's number, and its arguments as tracefs describes them. */
#pragma once

#include "report/report.h"

extern const struct shape syscall_list_shape;

struct syscall_listing {
	bool is_wanted;
	bool with_foreign_abis;
	bool with_types;         /* in text, where they seldom fit in 80 columns */
	struct strings patterns; /* none lists every call */
};

/* Fails for a pattern that matches nothing. */
int syscall_listing_check(const struct syscall_listing *listing, struct error *error);
void syscall_listing_fill(const struct syscall_listing *listing, struct report *report);

/* Says that there is no such call, and suggests one. */
int fail_unknown_syscall(const char *word, struct error *error);
