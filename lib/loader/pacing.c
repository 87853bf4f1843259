#include "loader/pacing.h"

#include <errno.h>
#include <string.h>

#include "loader/internal.h"

/* A pause lasts 19 slices on average. */
#define SHORTEST_PAUSE_SLICES 9
#define LONGEST_PAUSE_SLICES 29

void pacing_begin(struct pacing *pacing)
{
	uint64_t now = monotonic_ns();

	*pacing = (struct pacing){ .slice_start = now, .span_start = now };
}

static void end_slice(struct pacing *pacing, uint64_t now)
{
	uint64_t from =
		pacing->slice_start > pacing->span_start ? pacing->slice_start : pacing->span_start;

	if (!pacing->is_paused)
		pacing->watched_ns += now - from;
}

bool pacing_update(struct pacing *pacing, bool is_costly)
{
	uint64_t now = monotonic_ns();
	bool was_paused = pacing->is_paused;

	end_slice(pacing, now);
	pacing->slice_start = now;
	pacing->is_paused = was_paused ? now < pacing->resume_at : is_costly;
	if (pacing->is_paused && !was_paused) {
		uint64_t slices =
			SHORTEST_PAUSE_SLICES +
			hash_word(0, now) % (LONGEST_PAUSE_SLICES - SHORTEST_PAUSE_SLICES + 1);

		/* Ticks come on a grid, so the pause ends between two of them. */
		pacing->resume_at = now + slices * PACING_SLICE_NS - PACING_SLICE_NS / 2;
	}
	return pacing->is_paused != was_paused;
}

double pacing_take_share(struct pacing *pacing)
{
	uint64_t now = monotonic_ns();

	end_slice(pacing, now);

	double share = (double)pacing->watched_ns / (double)(now - pacing->span_start);

	pacing->span_start = now;
	pacing->watched_ns = 0;
	return share;
}

int hooks_pause(struct loader *loader, const char *section, bool is_paused, struct error *error)
{
	for (size_t i = 0; i < loader->hooks.count; i++) {
		struct attached_hook *hook = &loader->hooks.items[i];

		if (!strstr(bpf_program__section_name(hook->program), section))
			continue;
		bpf_link__destroy(hook->link);
		hook->link = is_paused ? NULL : bpf_program__attach(hook->program);
		if (!is_paused && !hook->link)
			return fail_in_kernel(error, "attach a hook again", -errno);
	}
	return 0;
}
