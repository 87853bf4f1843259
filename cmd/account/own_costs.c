#include "cmd/account/own_costs.h"

#include <errno.h>
#include <string.h>

#include "bpf/account/abi.h"
#include "report/report.h"
#include "account/own_costs.skel.h"

static int load(struct own_costs *own, int attach_type)
{
	own->skel = own_costs_bpf__open();
	if (!own->skel)
		return -errno;
	if (attach_type >= 0)
		bpf_program__set_expected_attach_type(own->skel->progs.give_costs,
						      (enum bpf_attach_type)attach_type);

	int result = bpf_map__reuse_fd(own->skel->maps.stints, bpf_map__fd(own->stints));

	return result ? result : own_costs_bpf__load(own->skel);
}

struct bpf_program *own_costs_hook(struct own_costs *own, int attach_type)
{
	if (!own->skel && !own->cause) {
		own->cause = -load(own, attach_type);
		*own->keeps_totals = !own->cause;
	}
	return own->skel && !own->cause ? own->skel->progs.give_costs : NULL;
}

void own_costs_report(const struct own_costs *own, struct report *report)
{
	if (own->cause)
		report_note(report,
			    "rztool_end_costs() says \"not measured\": the hook that writes to the "
			    "program was refused (%s), as it is under lockdown or without "
			    "CAP_SYS_ADMIN",
			    strerror(own->cause));
}

void own_costs_free(struct own_costs *own)
{
	own_costs_bpf__destroy(own->skel);
}
