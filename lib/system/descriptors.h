/*
 * The limit on file descriptors. An open that fails for want of one would be taken for a missing
 * kernel feature, by libbpf, or for a thread that has gone, so a shortage is found beforehand.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Whether that many more can be opened, and still leave a few for files that are read in passing.
 */
bool descriptors_are_free(size_t count);

/* Fails, with the remedy, unless they are. */
int descriptors_need(size_t count, struct error *error);

/* Adds that remedy to an error. Returns -1. */
int descriptors_advise(struct error *error);

/* For the very end. Regular files are left, because closing one can block. */
void descriptors_close_all_but_files(void);
