/* The processes that have the other ends of the pipes and sockets on which threads wait. */
#pragma once

#include "cmd/waits/tracker.h"
#include "system/process.h"

/* All zero is empty. Processes are numbered globally. */
struct owners {
	struct index by_key;   /* of struct pids, for the keys that waits ask for */
	struct index replying; /* the processes that owe a client a reply */
};

/* Whether it is worth looking for the thread that could end this wait. */
bool span_needs_holder(const struct span *open);

/* After tracker_close(), and before owners_add(). */
void owners_list_keys(struct owners *owners, const struct tracker *tracker);
void owners_add(struct owners *owners, const struct owner_record *record);

/* Those of the most exact key that has any, or NULL. */
const struct pids *owners_of(const struct owners *owners, const __u64 keys[PEER_KEYS]);
void owners_free(struct owners *owners);
