/* Where reports go: standard output or a file, with every write checked. */
#pragma once

#include "format/format.h"
#include "run/runner.h"

struct output {
	const char *path; /* NULL for standard output */
	int fd;           /* -1 if there is none to keep, or none yet */
	bool is_pipe;
	bool is_terminal;
	struct signals *signals;

	struct output_file *file; /* NULL without a path, and once it is given up */
	struct bytes unwritten;   /* what came while the file was stalled */
	bool keeps_only_latest;
	bool has_warned;
};

/* Fails now if it could not write later. An existing file is kept until the first write. */
int output_open(struct output *output, const char *path, enum format format,
		struct signals *signals, struct error *error);
enum delivery output_write(struct output *output, const char *bytes, size_t size,
			   struct error *error);
int output_close(struct output *output, struct error *error);

/* Sets the width, colour and alphabet that suit it. */
void output_describe(const struct output *output, bool wide, struct printer *printer);
