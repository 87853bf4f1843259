/* The BPF objects are embedded compressed; see lib/packaging/skeleton.sh. */
#pragma once

#include <stddef.h>

/* Unpacks gzip data into *object, unless that is done already, and returns it. */
const void *object_unpack(void **object, size_t *size, const char *packed, size_t packed_size);
