/* Small files of procfs and sysfs, and open descriptors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

/* Reads from the start, and ends the text with a NUL. Returns its length, or -1 with errno. */
ssize_t file_read(char *buffer, size_t size, const char *path_format, ...) PRINTF_LIKE(3);

/* What follows the name in a "Name: value" line, or NULL. */
const char *file_field(const char *text, const char *name);

/* Blocks for as long as it takes. Returns 0 or an errno. */
int file_write_all(int fd, const char *bytes, size_t size);

/* These never ask the file's server, which may be dead. A socket counts as a pipe. */
bool file_is_regular(int fd);
bool file_is_pipe(int fd);
bool file_is_terminal(int fd);
bool files_are_same(int one, int other);
