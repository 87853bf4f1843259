#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/abi/file.h"

/* A path, pipe:[INODE], tcp:LOCAL->REMOTE and so on. The caller frees it. */
char *file_name(const struct file_record *file);

/* The same, but a connection goes by the address of its server: tcp:ADDRESS or unix:PATH. */
char *service_name(const struct file_record *file, bool is_server);

/* As procfs names a pipe or socket by its inode, and another such file by its `name`. */
char *pathless_file_name(enum file_kind kind, uint64_t inode, const char *name);
