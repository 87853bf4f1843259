/* What several rules need to know from waits: what lies behind a wait, and which file it is on. */
#pragma once

#include "base/text.h"
#include "cmd/triage/diagnosis.h"

/* A wait that has lasted this long, and goes on, may be a hang. */
#define HANG_NS NS_PER_S

/*
 * The chain in which the process lost most time, among those whose first wait is of one of these
 * kinds. Unless `through` is nobody, that process or its program must be next in it. May be NULL.
 */
const struct row *chain_of(const struct diagnosis *diagnosis, struct process_ref process,
			   const char *kinds, struct process_ref through);

/* These take NULL, and then return it. */
const struct row *chain_first_hop(const struct row *chain);
const struct row *chain_root(const struct row *chain);

/* The process for which the first hop waits; nobody if no task is the cause. */
struct process_ref chain_next(const struct row *chain);

/*
 * Gives the finding the chain, awaits all who are behind the first hop, and says what they did.
 * `role`, such as "Its holder", introduces the first of them, and may be NULL.
 */
void finding_follow_chain(struct finding *finding, const struct row *chain, const char *role);

/* The whole disk under a row's `device`, as biosize names it, or NULL. */
const char *disk_of(const struct diagnosis *diagnosis, const struct row *wait);

/* One is a file on another filesystem, so its latency is a symptom of the stall, not its cause. */
static inline bool is_loop_device(const char *disk)
{
	return disk && text_starts_with(disk, "loop");
}

/* Says "fsync on /db/wal (ext4 on sda)" of a row of waits, and records it as evidence. */
void finding_say_call(struct finding *finding, const struct row *wait);
