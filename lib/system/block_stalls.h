/*
 * I/O that is stuck, as far as the kernel's counts prove it. No hook fires for a request that began
 * before tracing and never ends.
 */
#pragma once

#include "system/block_devices.h"

struct block_stall {
	const char *device;
	bool writes;        /* and all else that is not a read */
	bool counts_pieces; /* a bio that the device has split may count many times */
	uint64_t count;
	uint64_t age_ns; /* at least; 0 if it is not known */
};

struct watched_device {
	char *name;
	struct block_activity first;
	struct block_activity last;
	bool counts_pieces;
};

struct block_stalls {
	VECTOR(struct watched_device) watched;
	VECTOR(struct block_stall) found;
};

/*
 * Watches the chosen devices. Returns how many bios are under way on those without requests, but
 * for NVMe namespaces, which count the requests of their paths.
 */
uint64_t block_stalls_open(struct block_stalls *stalls, const struct block_devices *devices);

/* Replaces `found`. Ages are as of `window_ns` after the opening. */
void block_stalls_update(struct block_stalls *stalls, uint64_t window_ns);
void block_stalls_free(struct block_stalls *stalls);
