#include "cmd/triage/follow_up.h"

#include "cmd/triage/spot_check.h"
#include "cmd/triage/titles.h"

/* Of the findings and of the leads. */
#define MOST_FOLLOWED 3

/* A lead may be about anybody's process, so its stack is read only if the user named it. */
static bool is_worth_sampling(const struct finding *finding)
{
	return finding->sampled_tid && (!finding->is_lead || finding->diagnosis->names_processes);
}

static void follow(const struct findings *findings, const struct index *ongoing, bool *may_sample)
{
	size_t followed = 0;

	for (size_t i = 0; i < findings->count && followed < MOST_FOLLOWED; i++) {
		struct finding *finding = findings->items[i];

		if (finding->cause || index_get(ongoing, finding_incident_key(finding)))
			continue;
		followed++;
		if (finding->titled_pid)
			finding_say_titles(finding, finding->diagnosis, finding->titled_pid);
		if (*may_sample && is_worth_sampling(finding)) {
			finding_say_function(finding);
			*may_sample = false;
		}
	}
}

void follow_up(const struct ranking *ranking, const struct index *ongoing, bool may_sample)
{
	follow(&ranking->findings, ongoing, &may_sample);
	follow(&ranking->leads, ongoing, &may_sample);
}
