/*
 * The one reader of procfs, sysfs and cgroup files, and helpers for open descriptors. Paths are
 * absolute and formatted as by printf. A unit test can put a folder of fixtures in front of them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/memory.h"
#include "base/units.h"

/* For tests. The caller keeps the text; "" is the real root. */
void file_set_root(const char *root);

/* Adds O_CLOEXEC to the flags. Returns a descriptor, or -1 with errno. */
int file_open(int flags, const char *path_format, ...) PRINTF_LIKE(2);

/* For reading line by line. Returns NULL with errno. */
FILE *file_stream(const char *path_format, ...) PRINTF_LIKE(1);

/* Both end the text with a NUL, also on failure, and return its length or -1 with errno. */
ssize_t file_read(char *buffer, size_t size, const char *path_format, ...) PRINTF_LIKE(3);
ssize_t file_read_link(char *buffer, size_t size, const char *path_format, ...) PRINTF_LIKE(3);

/*
 * Replaces `text` with an open file's whole content or, unless `most` is 0, with its beginning.
 * A NUL follows, which the count leaves out. Returns 0 or an errno.
 */
int file_read_again(int fd, struct bytes *text, size_t most);

/* The number with which a file begins. There may be none, as in a cgroup's limit of "max". */
long long file_number(long long otherwise, const char *path_format, ...) PRINTF_LIKE(2);

/* 0 if the file does not exist. */
ino_t file_inode(const char *path_format, ...) PRINTF_LIKE(1);

/* Both add what matches a shell pattern, in sorted order: whole paths, or their last parts. */
void file_list(struct strings *paths, const char *pattern_format, ...) PRINTF_LIKE(2);
void file_list_names(struct strings *names, const char *pattern_format, ...) PRINTF_LIKE(2);

/* Adds the names of the folders in a folder, in no order. */
void file_list_folders(struct strings *names, const char *path_format, ...) PRINTF_LIKE(2);

/* The path by which this process can open one of its own descriptors again. */
struct word file_path_of(int fd);

/* What follows the name in a "Name: value" line, or NULL. */
const char *file_field(const char *text, const char *name);

/* Blocks for as long as it takes. Returns 0 or an errno. */
int file_write_all(int fd, const char *bytes, size_t size);

/* These never ask the file's server, which may be dead. A socket counts as a pipe. */
bool file_is_regular(int fd);
bool file_is_pipe(int fd);
bool file_is_terminal(int fd);
bool files_are_same(int one, int other);
