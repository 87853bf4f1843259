#pragma once

#include "threads_abi.h"

/* A path, pipe:[INODE], tcp:LOCAL->REMOTE and so on. The caller frees it. */
char *file_name(const struct file_record *file);
