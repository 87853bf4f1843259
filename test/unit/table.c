#include "report/running_sum.h"
#include "unit.h"

static const struct column own[COL_OWN + 2] = {
	[COL_OWN] = { .name = "count", .role = ROLE_SUM, .unit = UNIT_COUNT },
};

static void add(struct report *report, uint64_t pid, uint64_t count)
{
	struct row *row = row_new(report->rows->layout);

	row_set(row, COL_PID, pid);
	row_set(row, COL_OWN, count);
	report_add_row(report, row, false);
}

static uint64_t sum_of(const struct table *table)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < table->rows.count; i++)
		sum += row_number(table->rows.items[i], COL_OWN);
	return sum;
}

TEST(a_running_sum_stays_bounded_and_exact_as_processes_come_and_go)
{
	struct layout *layout = layout_standard(own, IN_ROWS, BY_PROCESS);
	struct report sum = { 0 };
	uint64_t truth = 0, lasting = 0;

	report_add_table(&sum, layout)->max_rows = 16;
	for (uint64_t interval = 0; interval < 300; interval++) {
		struct report later = { 0 };

		report_add_table(&later, layout)->max_rows = 16;
		add(&later, 1, 1000000);
		lasting += 1000000;
		for (uint64_t left = random_below(30); left; left--) {
			uint64_t count = 1 + random_below(9);

			add(&later, 2 + interval * 5 + random_below(30), count);
			truth += count;
		}
		report_accumulate(&sum, &later, 16);
		report_arrange(&sum, &(struct field){ .column = COL_OWN }, SIZE_MAX);
		report_clear(&later);
		ck_assert_uint_le(sum.rows->rows.count, 17);
		ck_assert_uint_eq(sum_of(sum.rows), truth + lasting);
		ck_assert_uint_eq(row_number(sum.rows->rows.items[0], COL_OWN), lasting);
	}
	report_clear(&sum);
	layout_free(layout);
}
