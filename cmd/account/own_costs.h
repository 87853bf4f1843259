/* The hook that answers rztool_end_costs(). It is loaded only for a program that calls that. */
#pragma once

#include <bpf/libbpf.h>
#include <stdbool.h>

struct report;

/* Set the first two, and zero the rest. */
struct own_costs {
	struct bpf_map *stints;
	bool *keeps_totals; /* the hooks' own */

	struct own_costs_bpf *skel;
	int cause; /* why some program gets no answer, or 0 */
};

/* Has the marks add up actions from now on. `attach_type` is -1 for the usual. NULL if refused. */
struct bpf_program *own_costs_hook(struct own_costs *own, int attach_type);

void own_costs_report(const struct own_costs *own, struct report *report);
void own_costs_free(struct own_costs *own);
