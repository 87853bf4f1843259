/*
 * Finding the files behind a module, in any container and after its process has gone. Whoever owns
 * the process also controls these paths, so only regular files are opened, and each is checked.
 */
#pragma once

#include "symbols/elf_symbols.h"

/* The places to look: the root of each witness, and then rztool's own. */
#define ROOTS (WITNESSES + 1)

struct module_source {
	struct process_description process;
	/* These are of a file, and its mapping in that process. */
	struct file_identity file;
	char *path;
	uint64_t start;
	uint64_t end;
};

/* Adds the paths at which a debug file may be, as gdb and perf search them. */
void module_list_debug_files(const struct module_source *source, const struct debug_link *link,
			     struct strings *paths);

/* Each returns a descriptor, or -1. */
int module_open_file(const struct module_source *source);
int module_open_under(const struct module_source *source, int root, const char *path);
int module_open_perf_map(const struct module_source *source);
