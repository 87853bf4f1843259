/* The share of all sent segments that were retransmits, by the namespaces' own counters. */
#pragma once

#include "loader/loader.h"
#include "system/netns.h"

/* Sets it in the total and in rows by netns, or notes why it is unknown. It drains `activity`. */
int retransmit_shares_add(struct probe *probe, struct netns_meter *meter,
			  const struct bpf_map *activity, struct report *report,
			  struct error *error);
