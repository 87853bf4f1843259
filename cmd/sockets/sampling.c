#include "cmd/sockets/sampling.h"

#include <bpf/bpf.h>
#include <stdlib.h>

#include "cmd/sockets/columns.h"

/* A set of hooks is costly if it takes this share of any one CPU. */
#define COSTLY_PCT 1
#define LARGEST_WEIGHT 255

static const struct {
	const char *const *sections;
	const char *note;
} sets[HOOK_SETS] = {
	[HOOKS_OF_PACKETS] = { NAMES("net_dev_queue", "sk_data_ready", "tcp_probe",
				     "netif_receive_skb", "skb_copy_datagram_iovec"),
			       "packets were very frequent, so --light sampled them: requests, "
			       "reply_ns, waiting_ns and datagrams are estimates, and over UDP and "
			       "Unix sockets slow replies can be missed" },
	[HOOKS_OF_CONNECTIONS] = { NAMES("inet_sock_set_state", "kfree_skb"),
				   "new connections or drops were very frequent, so --light "
				   "sampled them: connects, connect_errors and the table drops are "
				   "estimates, and connections and abandoned are too low" },
	[HOOKS_OF_CALLS] = { NAMES("sys_exit"), "system calls were very frequent, so --light "
						"sampled them: the connect_errors of Unix sockets, "
						"and errors of routing, are estimates" },
};

/* What the hooks have taken on their busiest CPU since the last call. */
static uint64_t take_cost(struct sampling *sampling, enum hook_set set)
{
	size_t cpus = (size_t)libbpf_num_possible_cpus();
	struct paced_hooks *paced = &sampling->sets[set];
	uint64_t *costs = xcalloc(cpus, sizeof(*costs)), most = 0;

	bpf_map_lookup_elem(bpf_map__fd(sampling->skel->maps.hook_costs), &(uint32_t){ set },
			    costs);
	for (size_t cpu = 0; paced->costs && cpu < cpus; cpu++)
		if (costs[cpu] - paced->costs[cpu] > most)
			most = costs[cpu] - paced->costs[cpu];
	free(paced->costs);
	paced->costs = costs;
	return most;
}

void sampling_begin(struct sampling *sampling, struct sockets_bpf *skel)
{
	sampling->skel = skel;
	pacing_begin(&sampling->packets);
	pacing_begin(&sampling->calls);
	for (enum hook_set set = 0; set < HOOK_SETS; set++) {
		sampling->sets[set].slice_ns = PACING_SLICE_NS;
		take_cost(sampling, set);
	}
}

bool sampling_update(struct sampling *sampling)
{
	uint64_t slice_ns = monotonic_ns() - sampling->packets.slice_start;
	struct paced_hooks *paced = sampling->sets;

	/* With --over, ticks come more often than slices end. */
	sampling->slice_has_ended = slice_ns >= PACING_SLICE_NS * 3 / 4;
	if (!sampling->slice_has_ended)
		return false;
	for (enum hook_set set = 0; set < HOOK_SETS; set++)
		if (!paced[set].is_detached)
			paced[set].is_costly =
				take_cost(sampling, set) * 100 > slice_ns * COSTLY_PCT;
	pacing_update(&sampling->calls, paced[HOOKS_OF_CALLS].is_costly);
	return pacing_update(&sampling->packets, paced[HOOKS_OF_PACKETS].is_costly ||
							 paced[HOOKS_OF_CONNECTIONS].is_costly);
}

/* A slice stands for itself and for the pause before it. */
static int set_paused(struct sampling *sampling, enum hook_set set, bool pauses,
		      struct loader *loader, struct error *error)
{
	struct control *control = &sampling->skel->bss->control;
	struct paced_hooks *paced = &sampling->sets[set];
	uint64_t now = loader_now(loader);

	/* On a crowded machine ticks come late, and slices are longer than planned. */
	if (control->weights[set] > 1)
		paced->slice_ns = (paced->slice_ns + now - paced->switched_at) / 2;
	if (pauses == paced->is_detached) {
		control->weights[set] = !pauses;
		return 0;
	}

	uint64_t weight = 1 + (now - paced->switched_at + paced->slice_ns / 2) / paced->slice_ns;

	paced->is_detached = pauses;
	paced->was_sampled = true;
	paced->switched_at = now;
	if (set == HOOKS_OF_PACKETS) {
		control->resumed_at = pauses ? control->resumed_at : now;
		control->paused_at = pauses ? now : 0;
	}
	control->weights[set] =
		pauses ? 0 : (uint32_t)(weight < LARGEST_WEIGHT ? weight : LARGEST_WEIGHT);
	for (const char *const *section = sets[set].sections; *section; section++)
		if (hooks_pause(loader, *section, pauses, error))
			return -1;
	return 0;
}

int sampling_apply(struct sampling *sampling, struct loader *loader, struct error *error)
{
	bool pauses[HOOK_SETS] = {
		[HOOKS_OF_PACKETS] = sampling->packets.is_paused,
		[HOOKS_OF_CONNECTIONS] = sampling->packets.is_paused &&
					 sampling->sets[HOOKS_OF_CONNECTIONS].is_costly,
		[HOOKS_OF_CALLS] = sampling->calls.is_paused,
	};

	for (enum hook_set set = 0; sampling->slice_has_ended && set < HOOK_SETS; set++)
		if (set_paused(sampling, set, pauses[set], loader, error))
			return -1;
	return 0;
}

void sampling_note(struct sampling *sampling, struct report *report)
{
	for (size_t i = 0;
	     sampling->sets[HOOKS_OF_PACKETS].was_sampled && i < report->rows->rows.count; i++)
		row_set(report->rows->rows.items[i], COL_ESTIMATED, true);
	for (enum hook_set set = 0; set < HOOK_SETS; set++) {
		if (sampling->sets[set].was_sampled)
			report_note(report, "%s", sets[set].note);
		sampling->sets[set].was_sampled = sampling->skel->bss->control.weights[set] != 1;
	}
}

void sampling_free(struct sampling *sampling)
{
	for (enum hook_set set = 0; set < HOOK_SETS; set++)
		free(sampling->sets[set].costs);
}
