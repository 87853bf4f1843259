/*
 * A file that only grows, and only by whole lines.
 *
 * Each write is made by a short-lived process, which finishes it even if rztool is killed.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

struct line_file {
	char *path; /* NULL while it is closed */
	int fd;
	pid_t helper; /* the process that did the latest write, or is at it */
};

/*
 * Makes the file with this first line, or checks that it has it. Removes the cut line that a crash
 * of the machine can leave.
 */
int line_file_open(struct line_file *file, const char *path, const char *header,
		   struct error *error);

/* Adds all of the lines or none. */
int line_file_append(struct line_file *file, const char *lines, size_t size, struct error *error);
void line_file_close(struct line_file *file);
