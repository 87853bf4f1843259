#include "cmd/top/per_cpu.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cmd/top/tables.h"
#include "system/file.h"
#include "system/procfs.h"

#define MOST_CPUS 65536

enum {
	TICKS_TASKS,
	TICKS_IDLE,
	TICKS_IRQ,
	TICKS_SOFTIRQ,
	TICKS_STEAL,
	TICK_KINDS,
};

struct source {
	char name[64];
	double rate;
};

struct cpu_counts {
	bool has_ticks;
	uint64_t ticks[TICK_KINDS];
	struct source sources[2]; /* hard, soft */
};

/* One line of an interrupt file. The kernel's counts have 32 bits, and wrap. */
struct line_counts {
	size_t size;
	uint32_t by_cpu[];
};

struct cpu_numbers {
	size_t *items;
	size_t count;
	size_t capacity;
};

static struct cpu_counts *counts_of(struct per_cpu *per_cpu, size_t cpu)
{
	while (per_cpu->cpus.count <= cpu)
		VECTOR_ADD(per_cpu->cpus, (struct cpu_counts){ 0 });
	return &per_cpu->cpus.items[cpu];
}

/* A numbered interrupt ends with its driver's name for it, after two spaces. */
static void name_source(struct source *source, const char *label, const char *rest)
{
	for (const char *gap; (gap = strstr(rest, "  "));)
		rest = gap + 2;
	rest += strspn(rest, " ");

	int length = (int)strcspn(rest, "\n");

	if (!length)
		snprintf(source->name, sizeof(source->name), "%.20s", label);
	else if (*label >= '0' && *label <= '9')
		snprintf(source->name, sizeof(source->name), "%.*s (IRQ %.10s)",
			 length < 44 ? length : 44, rest, label);
	else
		snprintf(source->name, sizeof(source->name), "%.*s", length, rest);
}

static void read_line(struct per_cpu *per_cpu, int kind, const struct cpu_numbers *cpus, char *line,
		      double seconds)
{
	struct index *lines = &per_cpu->interrupts[kind].lines;
	char *label = line + strspn(line, " "), *at = strchr(label, ':');

	if (!at)
		return;
	*at++ = '\0';

	struct line_counts *before = index_get(lines, hash_text(0, label));
	struct line_counts *now = xcalloc(1, sizeof(*now) + per_cpu->cpus.count * sizeof(uint32_t));
	size_t found = 0;

	now->size = per_cpu->cpus.count;
	for (char *end; found < cpus->count; found++, at = end) {
		now->by_cpu[cpus->items[found]] = (uint32_t)strtoul(at, &end, 10);
		if (end == at)
			break;
	}
	/* The lines of errors have one count for the whole machine. */
	for (size_t i = 0; before && found == cpus->count && i < found; i++) {
		size_t cpu = cpus->items[i];
		struct source *source = &per_cpu->cpus.items[cpu].sources[kind];
		/* A CPU that has just come online has no earlier count. */
		bool has_earlier = cpu < before->size && per_cpu->cpus.items[cpu].has_ticks;
		double rate = has_earlier ? (now->by_cpu[cpu] - before->by_cpu[cpu]) / seconds : 0;

		if (rate > source->rate) {
			source->rate = rate;
			name_source(source, label, at);
		}
	}
	free(before);
	index_put(lines, hash_text(0, label), now);
}

static void read_interrupts(struct per_cpu *per_cpu, int kind, const char *path)
{
	struct interrupts *interrupts = &per_cpu->interrupts[kind];
	FILE *file = file_stream("%s", path);
	struct cpu_numbers cpus = { 0 };
	uint64_t now = monotonic_ns();
	char *line = NULL;
	size_t size = 0;

	for (size_t i = 0; i < per_cpu->cpus.count; i++)
		per_cpu->cpus.items[i].sources[kind].rate = 0;
	if (!file)
		return;
	if (getline(&line, &size, file) > 0)
		for (char *at = line; (at = strstr(at, "CPU"));) {
			size_t cpu = strtoul(at + strlen("CPU"), &at, 10) % MOST_CPUS;

			counts_of(per_cpu, cpu);
			VECTOR_ADD(cpus, cpu);
		}
	while (getline(&line, &size, file) > 0)
		read_line(per_cpu, kind, &cpus, line,
			  (double)(now - interrupts->read_at) / NS_PER_S);
	interrupts->read_at = now;
	free(line);
	free(cpus.items);
	fclose(file);
}

void per_cpu_read_interrupts(struct per_cpu *per_cpu)
{
	read_interrupts(per_cpu, 0, "/proc/interrupts");
	read_interrupts(per_cpu, 1, "/proc/softirqs");
}

static void set_source(struct row *row, int name_column, int rate_column,
		       const struct source *source)
{
	if (source->rate > 0)
		row_set_text(row, name_column, source->name);
	row_set_real(row, rate_column, source->rate);
}

static void add_row(struct table *table, size_t cpu, const struct cpu_counts *counts,
		    const uint64_t *now)
{
	struct row *row = row_new(table->layout);
	double ticks[TICK_KINDS], all = 0;

	/* The kernel's count of iowait can go back. */
	for (int i = 0; i < TICK_KINDS; i++) {
		ticks[i] = now[i] > counts->ticks[i] ? (double)(now[i] - counts->ticks[i]) : 0;
		all += ticks[i];
	}
	row_set(row, PER_CPU_CPU, cpu);
	if (all > 0) {
		row_set_real(row, PER_CPU_BUSY,
			     100 * (all - ticks[TICKS_IDLE] - ticks[TICKS_STEAL]) / all);
		row_set_real(row, PER_CPU_STEAL, 100 * ticks[TICKS_STEAL] / all);
		row_set_real(row, PER_CPU_IRQ, 100 * ticks[TICKS_IRQ] / all);
		row_set_real(row, PER_CPU_SOFTIRQ, 100 * ticks[TICKS_SOFTIRQ] / all);
	}
	set_source(row, PER_CPU_IRQ_SOURCE, PER_CPU_IRQ_RATE, &counts->sources[0]);
	set_source(row, PER_CPU_SOFTIRQ_SOURCE, PER_CPU_SOFTIRQ_RATE, &counts->sources[1]);
	table_add(table, row);
}

struct reading {
	struct per_cpu *per_cpu;
	struct table *table;
};

static void take_cpu(void *context, const struct record *record)
{
	const struct reading *reading = context;
	size_t cpu = strtoul(record->device + strlen("cpu"), NULL, 10) % MOST_CPUS;
	struct cpu_counts *counts = counts_of(reading->per_cpu, cpu);

	if (record->present != AT(TICK_KINDS) - 1)
		return;
	if (reading->table && counts->has_ticks)
		add_row(reading->table, cpu, counts, record->values);
	memcpy(counts->ticks, record->values, sizeof(counts->ticks));
	counts->has_ticks = true;
}

void per_cpu_read(struct per_cpu *per_cpu, const struct bytes *stat, struct table *table)
{
	struct reading reading = { per_cpu, table };
	const struct parser parser = {
		.syntax = SYNTAX_STAT,
		.picks = { [TICKS_TASKS] = { NULL, AT(0) | AT(1) | AT(2) },
			   [TICKS_IDLE] = { NULL, AT(3) | AT(4) },
			   [TICKS_IRQ] = { NULL, AT(5) },
			   [TICKS_SOFTIRQ] = { NULL, AT(6) },
			   [TICKS_STEAL] = { NULL, AT(7) } },
		.pick_count = TICK_KINDS,
		.on_device = take_cpu,
		.context = &reading,
	};
	struct record whole;

	procfs_parse(&parser, stat->items, stat->count, &whole);
}

void per_cpu_free(struct per_cpu *per_cpu)
{
	free(per_cpu->cpus.items);
	index_free(&per_cpu->interrupts[0].lines, free);
	index_free(&per_cpu->interrupts[1].lines, free);
}
