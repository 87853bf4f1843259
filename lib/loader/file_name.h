#pragma once

#include <stdint.h>

#include "bpf/abi/file.h"

/* A path, pipe:[INODE], tcp:LOCAL->REMOTE and so on. The caller frees it. */
char *file_name(const struct file_record *file);

/* As procfs names a pipe or socket by its inode, and another such file by its `name`. */
char *pathless_file_name(enum file_kind kind, uint64_t inode, const char *name);
