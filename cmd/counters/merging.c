#include "cmd/counters/merging.h"

#include <math.h>
#include <string.h>

#include "cmd/counters/catalog.h"

static void derive_percentiles(struct row *row)
{
	static const unsigned int per_mille[] = { 500, 900, 990 };
	int buckets = row_column(row, "buckets"), max = row_column(row, "max");
	const char *unit = row_text_of(row, "unit");

	/* Buckets are of whole units, which say nothing about a ratio. */
	if (!row_has(row, buckets) || !row_has(row, max) || !unit ||
	    strcmp(unit, kind_units[KIND_RATIO]) == 0)
		return;

	struct hist samples = *row->values[buckets].hist;

	samples.sum = samples.max = UINT64_MAX; /* neither was saved */
	for (size_t i = 0; samples.count && i < COUNT_OF(per_mille); i++)
		row_set_real(
			row, row_column(row, NAMES("p50", "p90", "p99")[i]),
			fmin((double)hist_percentile(&samples, per_mille[i]), row_real(row, max)));
}

/* As a run orders them: by the catalogue, and for people the main ones that moved first. */
static void restore_rank(struct row *row, const struct settings *settings)
{
	const char *name = row_text_of(row, "name");
	int max = row_column(row, "max");
	const struct counter *found = NULL;
	uint64_t position = 0;

	for (const struct origin *origin = origins; name && !found && origin->counters; origin++)
		for (const struct counter *counter = origin->counters; !found && counter->name;
		     counter++, position++)
			found = strcmp(counter->name, name) == 0 ? counter : NULL;

	bool has_moved =
		row_number_of(row, "total") || (row_has(row, max) && row_real(row, max) > 0);
	uint64_t tier = !row_has_named(row, "samples")         ? 4
			: !has_moved                           ? 3
			: !found || !(found->flags & HEADLINE) ? 2
							       : row_has_named(row, "device");

	if (settings->format != FORMAT_TEXT && settings->format != FORMAT_HTML)
		tier = 0;
	row_set(row, row_column(row, "rank"), tier << 32 | position);
}

const struct merge_rules counters_merge_rules = {
	.derive = derive_percentiles,
	.restore = restore_rank,
	.has_subtotals = true,
	.has_sampled_percentiles = true,
};
