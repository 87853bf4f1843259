/* What a merged row is: the keys that the reports were saved with, or those of --by. */
#pragma once

#include "saved/schema.h"

/* All zero takes the keys that the reports have. */
struct grouping {
	unsigned int by;
	bool is_asked;      /* by --by */
	bool by_host;       /* asked for, or saved so */
	bool prefers_names; /* unless asked, comm takes the place of pids */
	bool is_settled;    /* by the first report that has rows */
	unsigned int saved_by;
	column_set dropped; /* columns, as bits */
};

int grouping_parse(struct grouping *grouping, const struct command *command,
		   const struct strings *names, struct error *error);

/* Checks the members of a report's rows against the keys, and settles those if they are open. */
int grouping_admit(struct grouping *grouping, const struct command *command, struct schema *rows,
		   column_set members, struct error *error);

static inline bool grouping_is_by_host_alone(const struct grouping *grouping)
{
	return grouping->is_asked && !grouping->by;
}

/* Pids of different hosts stay apart. */
static inline bool grouping_keeps_host(const struct grouping *grouping)
{
	return grouping->by_host || grouping->by & (BY_PROCESS | BY_THREAD);
}
