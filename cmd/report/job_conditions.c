/* --fail-if on a merge. Its columns are known only now, so the expressions are parsed for each. */
#include "base/text.h"
#include "report/condition_check.h"
#include "cmd/report/job.h"

/* The unit of a row's figures is known only from the row. Without one, nothing is compared. */
static int parse_row_limit(const struct table *rows, const char *expression, struct limit *limit,
			   struct error *error)
{
	const char *bound;

	if (limit_split_row(rows->layout, expression, limit, &bound, error))
		return -1;
	for (size_t i = 0; i < rows->rows.count; i++)
		if (limit_is_of_row(limit, rows->rows.items[i]))
			return limit_parse_bound(limit, bound,
						 row_unit(rows->rows.items[i], limit->field.column),
						 error);
	return 0;
}

static int parse_limit(const struct report *report, const char *expression, struct limit *limit,
		       struct error *error)
{
	if (text_starts_with(expression, "in_flight"))
		return limit_parse_in_flight(report->in_flight, expression, limit, error);
	return report->total ? limit_parse(report->total->layout, expression, limit, error)
			     : parse_row_limit(report->rows, expression, limit, error);
}

int job_check_limits(struct job *job, struct merge *merge, struct error *error)
{
	const struct strings *expressions = &job->request.settings->limits;
	struct limits limits = { 0 };
	int result = 0;

	for (size_t i = 0; !result && i < expressions->count; i++) {
		struct limit limit = { 0 };

		result = parse_limit(&merge->report, expressions->items[i], &limit, error);
		VECTOR_ADD(limits, limit);
	}
	if (!result)
		limits_check(&limits, &merge->report);
	for (size_t i = 0; i < limits.count; i++)
		if (limits.items[i].was_compared &&
		    !strings_have(&job->compared, expressions->items[i]))
			strings_add(&job->compared, expressions->items[i]);
	job->tripped |= limits.tripped;
	limits_free(&limits);
	return result ? error_prefix(error, "--fail-if") : 0;
}
