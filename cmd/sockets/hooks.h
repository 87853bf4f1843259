/* Choosing and loading the hooks, and running the search and the sweep at a bounded cost. */
#pragma once

#include "cmd/sockets/sampling.h"

/* A job that runs now and then. */
struct periodic {
	uint64_t ran_at;
	uint64_t cost_ns; /* the CPU time of its last run */
};

struct socket_hooks {
	bool is_light;
	bool sees_arrivals; /* the kernel has sk_data_ready */
	bool has_drop_reasons;
	struct strings drop_reasons; /* their names, by number */
	struct sockets_bpf *skel;
	struct bpf_link *search_link;
	struct periodic search;
	struct periodic sweep;
	struct sampling sampling;
};

int socket_hooks_open(struct socket_hooks *hooks, struct probe *probe, const struct choice *choice,
		      const struct loader_plan *plan, struct error *error);

/* For the command's `begin` and `tick`. */
int socket_hooks_begin(struct socket_hooks *hooks, struct probe *probe, struct error *error);
int socket_hooks_tick(struct socket_hooks *hooks, struct probe *probe, struct error *error);

/* Before loader_read(): completes the ended epoch, and adds a struct socket_levels for each socket
 * that has something waiting. */
int socket_hooks_end_report(struct socket_hooks *hooks, struct probe *probe, struct bytes *levels,
			    struct error *error);

void socket_hooks_close(struct socket_hooks *hooks);
