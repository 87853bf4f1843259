#include "cmd/top/machine.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "system/file.h"
#include "system/procfs.h"
#include "cmd/top/columns.h"

/* One read of this size holds all that is wanted of each file but /proc/stat. */
#define FIRST_BYTES 16384

#define FILE_OF(path, syntax_, ...)                                              \
	{                                                                        \
		path,                                                            \
		{                                                                \
			.syntax = syntax_, .picks = { __VA_ARGS__ },             \
			.pick_count = COUNT_OF(((struct pick[]){ __VA_ARGS__ })) \
		}                                                                \
	}
#define PRESSURE(name) FILE_OF("/proc/pressure/" name, SYNTAX_PRESSURE, { "some", AT(0) })

static const struct {
	const char *path;
	struct parser parser;
} files[MACHINE_FILES] = {
	[MACHINE_STAT] = FILE_OF("/proc/stat", SYNTAX_NAMED, { "cpu", AT(0) | AT(1) },
				 { "cpu", AT(2) | AT(5) | AT(6) }, { "cpu", AT(3) },
				 { "cpu", AT(4) }, { "cpu", AT(7) }),
	[MACHINE_LOAD] = { .path = "/proc/loadavg" },
	[MACHINE_MEMORY] =
		FILE_OF("/proc/meminfo", SYNTAX_NAMED, { "MemTotal", AT(0) },
			{ "MemAvailable", AT(0) }, { "SwapTotal", AT(0) }, { "SwapFree", AT(0) }),
	[MACHINE_VMSTAT] =
		FILE_OF("/proc/vmstat", SYNTAX_NAMED, { "pswpin", AT(0) }, { "pswpout", AT(0) }),
	[MACHINE_CPU_PRESSURE] = PRESSURE("cpu"),
	[MACHINE_MEMORY_PRESSURE] = PRESSURE("memory"),
	[MACHINE_IO_PRESSURE] = PRESSURE("io"),
};

void machine_open(struct machine *machine)
{
	for (int i = 0; i < MACHINE_FILES; i++)
		machine->fds[i] = file_open(O_RDONLY, "%s", files[i].path);
	machine->cpus = sysconf(_SC_NPROCESSORS_ONLN);
	machine->is_open = true;
}

/* Fills one value for each of the file's picks; -1 for one that cannot be read. */
static void read_values(struct machine *machine, enum machine_file file, int64_t *values)
{
	struct bytes *text = file == MACHINE_STAT ? &machine->stat : &machine->text;
	struct record record;

	file_read_again(machine->fds[file], text, file == MACHINE_STAT ? 0 : FIRST_BYTES);
	procfs_parse(&files[file].parser, text->items, text->count, &record);
	for (size_t i = 0; i < files[file].parser.pick_count; i++)
		values[i] = record.present >> i & 1 ? (int64_t)record.values[i] : -1;
}

/* Counts that are not read keep their last values. */
static struct machine_counts read_counts(struct machine *machine, bool with_swapping)
{
	struct machine_counts counts = machine->before;

	read_values(machine, MACHINE_STAT, counts.ticks);
	if (with_swapping)
		read_values(machine, MACHINE_VMSTAT, counts.swapped_pages);
	for (size_t i = 0; i < COUNT_OF(counts.stalled_us); i++)
		read_values(machine, MACHINE_CPU_PRESSURE + i, &counts.stalled_us[i]);
	counts.read_at = monotonic_ns();
	return counts;
}

void machine_begin(struct machine *machine)
{
	machine->before = read_counts(machine, true);
	machine->may_swap = true;
}

/* -1 if either is unknown. The kernel's count of iowait can go back. */
static int64_t growth(int64_t before, int64_t now)
{
	return before < 0 || now < 0 ? -1 : now > before ? now - before : 0;
}

static void set_cpu(struct report *report, const int64_t *before, const int64_t *now)
{
	double ticks[CPU_MODES], all = 0;

	for (int mode = 0; mode < CPU_MODES; mode++) {
		ticks[mode] = (double)growth(before[mode], now[mode]);
		all += ticks[mode];
	}
	if (ticks[CPU_MODES - 1] < 0) {
		report_note(report, "the machine's CPU use is unknown: cannot read /proc/stat");
		return;
	}
	if (all == 0) {
		report_note(report, "the machine's CPU use is unknown in a report so short: "
				    "/proc/stat counts in steps of 10 ms");
		return;
	}
	row_set_real(report->total, COL_BUSY, 100 * (ticks[MODE_USER] + ticks[MODE_SYSTEM]) / all);
	row_set_real(report->total, COL_USER, 100 * ticks[MODE_USER] / all);
	row_set_real(report->total, COL_SYSTEM, 100 * ticks[MODE_SYSTEM] / all);
	row_set_real(report->total, COL_IOWAIT, 100 * ticks[MODE_IOWAIT] / all);
	row_set_real(report->total, COL_STEAL, 100 * ticks[MODE_STEAL] / all);
}

static void set_load(struct report *report, const char *text)
{
	for (int column = COL_LOAD1; column <= COL_LOAD15; column++) {
		char *end;
		double load = strtod(text, &end);

		if (end == text) {
			report_note(report, "the load is unknown: cannot read /proc/loadavg");
			return;
		}
		row_set_real(report->total, column, load);
		text = end;
	}
}

static void set_if_known(struct row *total, int column, int64_t count, uint64_t unit)
{
	if (count >= 0)
		row_set(total, column, (uint64_t)count * unit);
}

static void set_memory(struct report *report, struct machine *machine)
{
	struct row *total = report->total;
	/* In the order of the columns, but the last is the swap that is free. */
	int64_t kib[4] = { 0 };

	read_values(machine, MACHINE_MEMORY, kib);
	kib[3] = growth(kib[3], kib[2]);
	for (int i = 0; i < (int)COUNT_OF(kib); i++)
		set_if_known(total, COL_MEMORY_TOTAL + i, kib[i], 1024);
	if (!row_has(total, COL_MEMORY_AVAILABLE))
		report_note(report, "the machine's memory is unknown: cannot read /proc/meminfo");
}

void machine_read(struct machine *machine, struct report *report)
{
	set_memory(report, machine);

	/* vmstat is the dearest of the files, and without swap it has no news. */
	bool may_swap = !row_has(report->total, COL_SWAP_TOTAL) ||
			row_number(report->total, COL_SWAP_TOTAL);
	const struct machine_counts now = read_counts(machine, may_swap || machine->may_swap);
	const struct machine_counts *before = &machine->before;
	double span_us = (double)(now.read_at - before->read_at) / NS_PER_US;

	set_if_known(report->total, COL_CPUS, machine->cpus, 1);
	set_cpu(report, before->ticks, now.ticks);
	file_read_again(machine->fds[MACHINE_LOAD], &machine->text, FIRST_BYTES);
	set_load(report, machine->text.items);
	for (int i = 0; i < (int)COUNT_OF(now.swapped_pages); i++)
		set_if_known(report->total, COL_SWAP_IN + i,
			     growth(before->swapped_pages[i], now.swapped_pages[i]),
			     (uint64_t)getpagesize());
	if (!row_has(report->total, COL_SWAP_IN))
		report_note(report, "swapping is unknown: /proc/vmstat does not count it");
	for (int i = 0; i < (int)COUNT_OF(now.stalled_us); i++) {
		double stalled_us = (double)growth(before->stalled_us[i], now.stalled_us[i]);

		if (stalled_us < 0)
			report_note(report, "pressure is null: it needs CONFIG_PSI, and on some "
					    "kernels psi=1 at boot");
		else
			row_set_real(report->total, COL_CPU_PRESSURE + i,
				     stalled_us < span_us ? 100 * stalled_us / span_us : 100);
	}
	machine->before = now;
	machine->may_swap = may_swap;
}

void machine_close(struct machine *machine)
{
	for (int i = 0; machine->is_open && i < MACHINE_FILES; i++)
		if (machine->fds[i] >= 0)
			close(machine->fds[i]);
	free(machine->text.items);
	free(machine->stat.items);
}
