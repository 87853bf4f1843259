#include "cmd/account/hooks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "account/account.skel.h"
#include "cmd/account/columns.h"
#include "cmd/account/faults.h"
#include "loader/btf_query.h"
#include "loader/interrupt.h"
#include "system/syscall_table.h"
#include "system/rights.h"

#define RING_BYTES (4 << 20)
#define RING_BYTES_WITH_MARKS (16 << 20)
#define MOST_TOTALS 8192
#define MOST_STINTS 4096

/* Columns that rest on a field which a kernel may be built without. */
static const struct {
	int column;
	const char *structure, *field, *option;
} needs[] = {
	{ COL_STEAL, "rq", "prev_steal_time_rq", "CONFIG_PARAVIRT_TIME_ACCOUNTING" },
	{ COL_STEAL, "cfs_rq", "rq", "CONFIG_PARAVIRT_TIME_ACCOUNTING" },
	{ COL_READ_BYTES, "task_io_accounting", "read_bytes", "CONFIG_TASK_IO_ACCOUNTING" },
	{ COL_WRITE_BYTES, "task_io_accounting", "write_bytes", "CONFIG_TASK_IO_ACCOUNTING" },
};

static void fit_to_kernel(struct account_bpf *skel, struct probe *probe)
{
	struct bpf_program *optional[] = {
		skel->progs.on_kmalloc_node, skel->progs.on_slab_node,
		skel->progs.on_limit,        skel->progs.on_limit_end,
		skel->progs.on_page_dirtied, skel->progs.on_folio_dirtied,
	};

	for (size_t i = 0; i < COUNT_OF(optional); i++)
		load_only_if_traced(optional[i]);
	for (size_t i = 0; i < COUNT_OF(needs); i++)
		if (btf_field_offset(needs[i].structure, needs[i].field) < 0)
			probe->unmeasured |= column_bit(needs[i].column);
	skel->rodata->interrupts = interrupt_configure(skel->obj);
	skel->rodata->retransmits_have_result = btf_argument_count("tcp_retransmit_skb") > 2;
	skel->rodata->page_shift = (uint32_t)__builtin_ctz((unsigned int)getpagesize());
}

static uint16_t traits_of(struct syscall_info call)
{
	if (call.subsystem != SUBSYSTEM_BY_FD)
		return call.subsystem | (call.wait == SYSWAIT_POLL ? CALL_POLLS : 0) |
		       (call.wait == SYSWAIT_IO_URING ? CALL_IO_URING : 0) |
		       (call.flags & SYSCALL_NO_RETURN ? CALL_EXITS : 0) |
		       (call.flags & SYSCALL_MAPS ? CALL_MAPS : 0);
	return CALL_BY_FD | (call.read_fd == 1 ? CALL_READS : 0) |
	       (call.write_fd == 1 ? CALL_WRITES : 0) |
	       (call.write_fd == 3 && call.wait == SYSWAIT_DESCRIPTOR ? CALL_SPLICES : 0) |
	       (call.msg_flags == 3 ? CALL_FLAGS_THIRD : 0) |
	       (call.msg_flags == 4 ? CALL_FLAGS_FOURTH : 0) |
	       (call.flags & SYSCALL_BATCHES ? CALL_BATCHES : 0) |
	       (call.wait == SYSWAIT_CONNECT ? CALL_CONNECTS : 0);
}

static void configure(struct account_bpf *skel, const struct probe *probe, bool with_marks)
{
	uint32_t rows = probe->settings->max_rows;

	for (uint32_t slot = 0; slot < SYSCALL_SLOTS; slot++)
		skel->rodata->call_traits[slot] = traits_of(syscall_info(syscall_in_slot(slot)));
	skel->rodata->with_marks = with_marks;
	bpf_program__set_autoattach(skel->progs.on_fault, false);
	bpf_program__set_autoattach(skel->progs.on_fault_end, false);
	bpf_program__set_autoattach(skel->progs.read_usage, false);
	bpf_map__set_max_entries(skel->maps.records,
				 with_marks ? RING_BYTES_WITH_MARKS : RING_BYTES);
	bpf_map__set_max_entries(skel->maps.files, loader_map_size(probe, rows));
	bpf_map__set_max_entries(skel->maps.known_files, 2 * loader_map_size(probe, rows));
	bpf_map__set_max_entries(skel->maps.evicted_misses, loader_map_size(probe, rows));
	bpf_map__set_max_entries(skel->maps.totals, with_marks ? MOST_TOTALS : 1);
	bpf_map__set_max_entries(skel->maps.stints, with_marks ? MOST_STINTS : 1);
	loader_grow_on_demand(probe, skel->maps.senders);
	paths_configure(probe, skel->obj, &skel->data_paths->path_globals, rows);
}

static int take_from_ring(void *context, void *record, size_t size)
{
	struct account_hooks *hooks = context;

	hooks->take(hooks->context, record);
	/* libbpf reads on for as long as records come, which under a storm is for ever. */
	hooks->budget -= size < hooks->budget ? size : hooks->budget;
	return hooks->budget ? 0 : -EAGAIN;
}

int account_hooks_open(struct account_hooks *hooks, struct probe *probe, struct uprobes *uprobes,
		       bool with_marks, struct error *error)
{
	struct account_bpf *skel = hooks->skel = account_bpf__open_opts(loader_open_options());

	if (!skel)
		return loader_fail_to_open(error);
	fit_to_kernel(skel, probe);
	uprobes_configure(uprobes, skel->obj, with_marks);
	configure(skel, probe, with_marks);
	if (loader_load(probe, skel, skel->skeleton, &(struct loader_plan){ .cells_per_row = 1 },
			error))
		return -1;
	uprobes->own_costs = (struct own_costs){ .stints = skel->maps.stints,
						 .keeps_totals = &skel->bss->keeps_totals };
	hooks->faults = faults_attach(skel->progs.on_fault, skel->progs.on_fault_end);
	hooks->iterator = bpf_program__attach_iter(skel->progs.read_usage, NULL);
	if (hooks->iterator)
		hooks->ring = ring_buffer__new(bpf_map__fd(skel->maps.records), take_from_ring,
					       hooks, NULL);
	if (!hooks->ring)
		return fail(error, STATUS_FAILED, "cannot open a BPF iterator and ring: %s",
			    strerror(errno));
	return 0;
}

void account_hooks_collect(struct account_hooks *hooks)
{
	hooks->budget = bpf_map__max_entries(hooks->skel->maps.records);
	ring_buffer__consume(hooks->ring);
}

uint32_t account_hooks_drops(const struct account_hooks *hooks)
{
	return *(volatile uint32_t *)&hooks->skel->bss->drops;
}

uint64_t account_hooks_low_semaphores(const struct account_hooks *hooks)
{
	return hooks->skel->bss->semaphores_found_low;
}

int account_hooks_scan(struct account_hooks *hooks, take_record *visit, struct error *error)
{
	struct bytes records = { 0 };
	int result = iterator_read_all(hooks->iterator, &records, error);

	for (size_t i = 0; i < records.count / sizeof(struct thread_record); i++)
		visit(hooks->context, &((struct thread_record *)records.items)[i].head);
	free(records.items);
	return result;
}

struct file_reading {
	const struct paths *paths;
	struct table *table;
};

static void add_file(void *context, uint64_t key, const void *value)
{
	const struct file_reading *reading = context;
	const struct file_pages *file = value;
	const __u64 *pages = file->pages;
	const char *path = paths_text(reading->paths, file->path);

	(void)key;
	if (!(pages[PAGES_READ] | pages[PAGES_MISSED] | pages[PAGES_DIRTIED] |
	      pages[PAGES_EVICTED]))
		return;

	struct row *row = row_new(reading->table->layout);

	row_set_text(row, CACHED_FILE, path);
	if (!path)
		row_set(row, CACHED_OTHER, true);
	row_set(row, CACHED_HITS,
		pages[PAGES_READ] > pages[PAGES_MISSED] ? pages[PAGES_READ] - pages[PAGES_MISSED]
							: 0);
	row_set(row, CACHED_MISSES, pages[PAGES_MISSED]);
	row_set(row, CACHED_DIRTIED, pages[PAGES_DIRTIED]);
	row_set(row, CACHED_EVICTED, pages[PAGES_EVICTED]);
	table_add(reading->table, row);
}

static void add_evictor(void *context, uint64_t key, const void *value)
{
	const struct file_reading *reading = context;
	const struct evicted_misses *misses = value;
	struct task_info process = misses->evictor.process;
	struct row *row = row_new(reading->table->layout);

	(void)key;
	process.comm[COMM_SIZE - 1] = '\0';
	if (process.pid)
		row_set(row, EVICTOR_PID, process.pid);
	row_set_text(row, EVICTOR_COMM, process.comm);
	row_set_text(row, EVICTOR_CAUSE, misses->evictor.was_reclaiming ? "reclaim" : "dropped");
	row_set(row, EVICTOR_MISSES, misses->pages);
	row_set_text(row, EVICTOR_FILE, paths_text(reading->paths, misses->path));
	table_add(reading->table, row);
}

int account_hooks_report(struct account_hooks *hooks, struct probe *probe, struct report *report,
			 struct error *error)
{
	struct account_bpf *skel = hooks->skel;
	struct file_reading reading = { &hooks->paths,
					report_table(report, account_files_shape.name) };
	struct file_reading evictors = { &hooks->paths,
					 report_table(report, account_evictors_shape.name) };

	for (size_t i = 0; i < COUNT_OF(needs); i++)
		if (probe->unmeasured & column_bit(needs[i].column))
			report_note(report, "%s is null: this kernel lacks %s",
				    account_columns[needs[i].column].name, needs[i].option);
	if (skel->bss->lacks_senders)
		report_note(report, "there was no room for the senders of some TCP sockets, so "
				    "retransmits may be too low");
	if (skel->bss->saw_io_uring)
		report_note(
			report,
			"io_uring is in use: its time is in the subsystem \"other\", and its "
			"operations are missing from TCP bytes, retransmits and the hits of files");
	if (hooks->faults < 0) {
		const char *policy = policy_that_refused_perf(-hooks->faults);

		report_note(report,
			    "page faults cannot be timed (perf_event_open: %s), so their CPU time "
			    "counts as that of the code they interrupt",
			    policy ? policy : strerror(-hooks->faults));
	}
	if (paths_read(&hooks->paths, probe, skel->obj, &skel->data_paths->path_globals, error) ||
	    loader_drain(probe->loader, skel->maps.files, add_file, &reading, error) ||
	    loader_drain(probe->loader, skel->maps.evicted_misses, add_evictor, &evictors, error))
		return -1;
	skel->bss->files_used[loader_epoch(probe->loader) & 1] = 0;
	return loader_read(probe, report, error);
}

void account_hooks_free(struct account_hooks *hooks)
{
	if (hooks->faults > 0)
		close(hooks->faults);
	ring_buffer__free(hooks->ring);
	bpf_link__destroy(hooks->iterator);
	paths_free(&hooks->paths);
}
