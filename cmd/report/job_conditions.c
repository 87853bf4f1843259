/* --fail-if on a merge. Its columns are known only now, so the expressions are parsed for each. */
#include "base/text.h"
#include "report/condition_check.h"
#include "cmd/report/job.h"

/* The unit of a row's figures is known only from the row. Without one, nothing is compared. */
static int parse_row_condition(const struct table *rows, const char *expression,
			       struct condition *condition, struct error *error)
{
	const char *bound;

	if (condition_split_row(rows->layout, expression, condition, &bound, error))
		return -1;
	for (size_t i = 0; i < rows->rows.count; i++)
		if (condition_is_of_row(condition, rows->rows.items[i]))
			return condition_parse_bound(
				condition, bound,
				row_unit(rows->rows.items[i], condition->field.column), error);
	return 0;
}

static int parse_condition(const struct report *report, const char *expression,
			   struct condition *condition, struct error *error)
{
	if (text_starts_with(expression, "in_flight"))
		return condition_parse_in_flight(report->in_flight, expression, condition, error);
	return report->total ? condition_parse(report->total->layout, expression, condition, error)
			     : parse_row_condition(report->rows, expression, condition, error);
}

int job_check_conditions(struct job *job, struct merge *merge, struct error *error)
{
	const struct strings *expressions = &job->request.settings->fail_if;
	struct conditions conditions = { 0 };
	int result = 0;

	for (size_t i = 0; !result && i < expressions->count; i++) {
		struct condition condition = { 0 };

		result = parse_condition(&merge->report, expressions->items[i], &condition, error);
		VECTOR_ADD(conditions, condition);
	}
	if (!result)
		conditions_check(&conditions, &merge->report);
	for (size_t i = 0; i < conditions.count; i++)
		if (conditions.items[i].was_compared &&
		    !strings_have(&job->compared, expressions->items[i]))
			strings_add(&job->compared, expressions->items[i]);
	job->tripped |= conditions.tripped;
	conditions_free(&conditions);
	return result ? error_prefix(error, "--fail-if") : 0;
}
