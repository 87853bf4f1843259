#include "cmd/top/machine.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmd/top/columns.h"

static const char *const paths[MACHINE_FILES] = {
	[MACHINE_STAT] = "/proc/stat",
	[MACHINE_LOAD] = "/proc/loadavg",
	[MACHINE_MEMORY] = "/proc/meminfo",
	[MACHINE_VMSTAT] = "/proc/vmstat",
	[MACHINE_CPU_PRESSURE] = "/proc/pressure/cpu",
	[MACHINE_MEMORY_PRESSURE] = "/proc/pressure/memory",
	[MACHINE_IO_PRESSURE] = "/proc/pressure/io",
};

void machine_open(struct machine *machine)
{
	for (int i = 0; i < MACHINE_FILES; i++)
		machine->fds[i] = open(paths[i], O_RDONLY | O_CLOEXEC);
	machine->cpus = sysconf(_SC_NPROCESSORS_ONLN);
	machine->is_open = true;
}

/* As much as one read gives, which holds all that is wanted; empty if it cannot be read. */
static const char *text_of(struct machine *machine, enum machine_file file)
{
	ssize_t length = pread(machine->fds[file], machine->text, sizeof(machine->text) - 1, 0);

	machine->text[length > 0 ? length : 0] = '\0';
	return machine->text;
}

/* Moves past a number and returns it, or -1. */
static int64_t next_number(const char **text)
{
	char *end;
	long long number = strtoll(*text, &end, 10);

	if (end == *text)
		return -1;
	*text = end;
	return number;
}

static int64_t number_after(const char *text, const char *name)
{
	text = strstr(text, name);
	if (!text)
		return -1;
	text += strlen(name);
	return next_number(&text);
}

/* Counts that are not read keep their last values. */
static struct machine_counts read_counts(struct machine *machine, bool with_swapping)
{
	struct machine_counts counts = machine->before;
	const char *text = text_of(machine, MACHINE_STAT);

	text += strspn(text, "cpu");
	for (int mode = 0; mode < CPU_MODES; mode++)
		counts.ticks[mode] = next_number(&text);
	if (with_swapping) {
		text = text_of(machine, MACHINE_VMSTAT);
		counts.swapped_pages[0] = number_after(text, "\npswpin ");
		counts.swapped_pages[1] = number_after(text, "\npswpout ");
	}
	/* The first line is that of "some". */
	for (size_t i = 0; i < COUNT_OF(counts.stalled_us); i++)
		counts.stalled_us[i] =
			number_after(text_of(machine, MACHINE_CPU_PRESSURE + i), "total=");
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

	double user = ticks[MODE_USER] + ticks[MODE_NICE];
	double system = ticks[MODE_SYSTEM] + ticks[MODE_IRQ] + ticks[MODE_SOFTIRQ];

	row_set_real(report->total, COL_BUSY, 100 * (user + system) / all);
	row_set_real(report->total, COL_USER, 100 * user / all);
	row_set_real(report->total, COL_SYSTEM, 100 * system / all);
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

static void set_memory(struct report *report, const char *text)
{
	struct row *total = report->total;
	int64_t swap = number_after(text, "SwapTotal:");

	set_if_known(total, COL_MEMORY_TOTAL, number_after(text, "MemTotal:"), 1024);
	set_if_known(total, COL_MEMORY_AVAILABLE, number_after(text, "MemAvailable:"), 1024);
	set_if_known(total, COL_SWAP_TOTAL, swap, 1024);
	set_if_known(total, COL_SWAP_USED, growth(number_after(text, "SwapFree:"), swap), 1024);
	if (!row_has(total, COL_MEMORY_AVAILABLE))
		report_note(report, "the machine's memory is unknown: cannot read /proc/meminfo");
}

void machine_read(struct machine *machine, struct report *report)
{
	set_memory(report, text_of(machine, MACHINE_MEMORY));

	/* vmstat is the dearest of the files, and without swap it has no news. */
	bool may_swap = !row_has(report->total, COL_SWAP_TOTAL) ||
			row_number(report->total, COL_SWAP_TOTAL);
	const struct machine_counts now = read_counts(machine, may_swap || machine->may_swap);
	const struct machine_counts *before = &machine->before;
	double span_us = (double)(now.read_at - before->read_at) / NS_PER_US;

	set_if_known(report->total, COL_CPUS, machine->cpus, 1);
	set_cpu(report, before->ticks, now.ticks);
	set_load(report, text_of(machine, MACHINE_LOAD));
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
}
