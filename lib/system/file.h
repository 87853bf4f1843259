/* Small files of procfs and sysfs. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

/* Reads from the start, and ends the text with a NUL. Returns its length, or -1 with errno. */
ssize_t file_read(char *buffer, size_t size, const char *path_format, ...) PRINTF_LIKE(3);

/* What follows the name in a "Name: value" line, or NULL. */
const char *file_field(const char *text, const char *name);
