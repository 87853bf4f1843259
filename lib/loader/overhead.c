#include "loader/overhead.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"
#include "loader/hook_timer.h"
#include "loader/internal.h"
#include "report/overhead_table.h"
#include "system/rights.h"

struct cost {
	uint64_t runs;
	uint64_t ns;
};

struct timed_program {
	const struct bpf_program *program;
	const char *part; /* the command that it is of, in a run of several */
	struct cost before;
};

struct overhead {
	int switch_fd; /* the statistics are on while it is open, so even SIGKILL ends them */
	VECTOR(struct timed_program) programs;
	uint64_t process_ns;
	bool format_has_tables;
};

static int fail_to_switch_on(int negative_errno, struct error *error)
{
	if (negative_errno != -EPERM || has_capability(CAP_SYS_ADMIN))
		return fail_in_kernel(error, "keep the BPF statistics that --overhead needs",
				      negative_errno);
	fail(error, STATUS_DENIED, "not permitted: --overhead needs CAP_SYS_ADMIN");
	return error_advise(error, "Run it with sudo, or leave out --overhead.");
}

static void add_programs(struct overhead *overhead, const struct probe *probe, const char *part)
{
	struct bpf_program *program;

	if (!probe->loader)
		return;
	bpf_object__for_each_program(program, probe->loader->object) {
		/* rztool itself runs those that name no tracepoint. */
		if (bpf_program__autoload(program) &&
		    strcmp(bpf_program__section_name(program), "raw_tp") != 0)
			VECTOR_ADD(overhead->programs,
				   (struct timed_program){ .program = program, .part = part });
	}
}

int overhead_open(struct probe *probe, struct error *error)
{
	int fd = bpf_enable_stats(BPF_STATS_RUN_TIME);
	enum format format = probe->settings->format;

	if (fd < 0)
		return fail_to_switch_on(fd, error);

	struct overhead *overhead = probe->overhead = xcalloc(1, sizeof(*overhead));

	overhead->switch_fd = fd;
	overhead->format_has_tables = format == FORMAT_TEXT || format == FORMAT_JSON ||
				      format == FORMAT_CSV || format == FORMAT_PROM;
	add_programs(overhead, probe, NULL);
	for (size_t i = 0; i < probe->parts.count; i++)
		add_programs(overhead, probe->parts.items[i], probe->parts.items[i]->command->name);
	return 0;
}

/* Since the last call. False if the kernel would not say. */
static bool take_cost(struct timed_program *timed, struct cost *cost)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	if (bpf_obj_get_info_by_fd(bpf_program__fd(timed->program), &info, &size))
		return false;
	*cost = (struct cost){ info.run_cnt - timed->before.runs,
			       info.run_time_ns - timed->before.ns };
	timed->before = (struct cost){ info.run_cnt, info.run_time_ns };
	return true;
}

void overhead_begin(struct overhead *overhead)
{
	struct cost cost;

	if (!overhead)
		return;
	for (size_t i = 0; i < overhead->programs.count; i++) {
		struct hist runs = { 0 };

		take_cost(&overhead->programs.items[i], &cost);
		hook_timer_take(overhead->programs.items[i].program, &runs);
		hist_free(&runs);
	}
	overhead->process_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

static struct row *add_row(struct table *table, const char *name)
{
	struct row *row = row_new(table->layout);

	row_set_text(row, COST_PROGRAM, name);
	/* Two parts may be of one command, and merging their rows would free this one. */
	table_append(table, row);
	return row;
}

static void set_time(struct row *row, uint64_t ns, const struct report *report)
{
	row_set(row, COST_CPU_NS, ns);
	row_set_real(row, COST_CPU_PCT, 100 * (double)ns / (double)report->duration_ns);
}

static void add_program(struct table *table, struct timed_program *timed, struct report *report)
{
	char *name = xasprintf("%s%s%s", timed->part ? timed->part : "", timed->part ? "." : "",
			       bpf_program__name(timed->program));
	struct row *row = add_row(table, name);
	struct hist runs = { 0 };
	struct cost cost;

	free(name);
	row_set_text(row, COST_HOOK, bpf_program__section_name(timed->program));
	if (!take_cost(timed, &cost)) {
		report_note(report, "the kernel withheld the statistics of %s",
			    row_text(row, COST_PROGRAM));
		return;
	}
	if (hook_timer_take(timed->program, &runs))
		row_set_hist(row, COST_RUN_NS, &runs);
	hist_free(&runs);
	row_set(row, COST_RUNS, cost.runs);
	if (cost.runs)
		row_set(row, COST_MEAN, (cost.ns + cost.runs / 2) / cost.runs);
	set_time(row, cost.ns, report);
}

static void note_costs(const struct table *table, struct report *report)
{
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct row *row = table->rows.items[i];

		if (row_has(row, COST_MEAN))
			report_note(report, "overhead: %s ran %s times, %s each, %.2f%% of a CPU",
				    row_text(row, COST_PROGRAM),
				    show_count(row_number(row, COST_RUNS)).text,
				    show_ns(row_number(row, COST_MEAN)).text,
				    row_real(row, COST_CPU_PCT));
	}
}

void overhead_read(struct overhead *overhead, struct report *report)
{
	if (!overhead)
		return;

	struct table *table = report_table(report, overhead_shape.name);
	uint64_t process_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	for (size_t i = 0; i < overhead->programs.count; i++)
		add_program(table, &overhead->programs.items[i], report);
	set_time(add_row(table, "rztool"), process_ns - overhead->process_ns, report);
	overhead->process_ns = process_ns;
	if (!overhead->format_has_tables)
		note_costs(table, report);
}

void overhead_free(struct overhead *overhead)
{
	if (!overhead)
		return;
	close(overhead->switch_fd);
	free(overhead->programs.items);
	free(overhead);
}
