#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/parse.h"
#include "biosize/biosize.skel.h"
#include "loader/btf_query.h"
#include "cmd/biosize/disk_filter.h"
#include "cmd/biosize/columns.h"
#include "loader/loader.h"
#include "system/block_devices.h"
#include "system/block_stalls.h"
#include "system/worker.h"

#define FEWEST_SLOTS 16384
#define MOST_SLOTS 131072
#define SLOTS_PER_CPU 1024
#define MOST_NEW_DISKS 1024 /* that are stacked on during a run */

static const char *const op_names[] = {
	[OP_READ] = "read",       [OP_WRITE] = "write", [OP_FLUSH] = "flush",
	[OP_DISCARD] = "discard", [OP_OTHER] = "other",
};

struct biosize {
	struct strings words; /* of --device */
	bool draws_latency;
	bool draws_queue;
	bool over_is_size;
	struct block_devices devices;
	uint64_t listed_ns; /* how far into the run they were last listed */
	uint64_t elapsed_ns;
	struct block_stalls stalls;
	struct biosize_bpf *skel;

	/* While a report is read. */
	struct row *total;
	struct strings beneath;
	uint64_t by_workers;
};

static int parse_over(struct probe *probe, struct error *error)
{
	struct biosize *state = probe->state;
	const char *text = probe->settings->over;

	if (!parse_time(text, BARE_IS_REFUSED, &probe->over, error))
		return 0;
	state->over_is_size = true;
	/* A bare number could be either. */
	if (text[strspn(text, "0123456789.")] && !parse_size(text, &probe->over, error))
		return 0;
	fail(error, STATUS_USAGE, "--over: '%s' is neither a time nor a size", text);
	return error_advise(error, "Give a unit, as in 10ms or 512K.");
}

static void name_devices_in_title(struct probe *probe)
{
	const struct block_devices *devices = &((struct biosize *)probe->state)->devices;
	const char *name = NULL;
	size_t count = 0;

	for (size_t i = 0; i < devices->count; i++)
		if (devices->items[i].chosen && !count++)
			name = devices->items[i].name;
	if (count == 1)
		probe_narrow_target(probe, "on %s", name);
	else
		probe_narrow_target(probe, "on %zu devices", count);
}

static bool targets_tasks(const struct target *target)
{
	return target->pids.count || target->tids.count || target->comms.count || target->program;
}

static int configure_biosize(struct probe *probe, struct error *error)
{
	struct biosize *state = probe->state;

	if (state->draws_latency && state->draws_queue)
		return fail(error, STATUS_USAGE, "--latency and --queue each choose what is drawn");
	if (state->draws_latency || state->draws_queue) {
		probe->style.drawn =
			biosize_columns[state->draws_queue ? COL_QUEUE : COL_LATENCY].name;
		probe->style.title =
			state->draws_queue ? "Block I/O queue time" : "Block I/O service time";
		probe->default_sort = probe->style.drawn;
	}
	if (probe->lists_events && parse_over(probe, error))
		return -1;
	block_devices_read(&state->devices);
	for (size_t i = 0; i < state->words.count; i++)
		if (block_devices_choose(&state->devices, state->words.items[i], error))
			return error_prefix(error, "--device");
	for (size_t i = 0; i < state->devices.count; i++) {
		struct block_device *device = &state->devices.items[i];
		const struct block_device *disk = block_device_named(&state->devices, device->disk);

		/* A disk's row holds all of it, as its stat file does. */
		if (device->partition && disk && disk->chosen)
			device->chosen = false;
		if (!state->words.count)
			device->chosen = !device->partition;
	}
	block_devices_mark_beneath(&state->devices);
	if (state->words.count)
		name_devices_in_title(probe);
	return 0;
}

static int store_rules(struct biosize *state, struct error *error)
{
	int result = disk_filter_store(bpf_map__fd(state->skel->maps.rules), &state->devices,
				       state->words.count, error);

	state->skel->bss->has_rules = result > 0;
	for (size_t i = 0; i < state->devices.count; i++)
		if (state->devices.items[i].namespace && state->devices.items[i].beneath)
			state->skel->bss->has_namespaces = state->skel->bss->bios_may_be_passed_on =
				true;
	return result < 0 ? -1 : 0;
}

static void fill_key(struct probe *probe, struct row *row, const void *from)
{
	struct biosize *state = probe->state;
	const struct row_key *key = from;
	char *disk = disk_filter_name(&key->disk);
	const struct block_device *part =
		key->partition ? block_device_partition(&state->devices, disk, key->partition)
			       : NULL;

	row_set_text(row, COL_DEVICE, part ? part->name : disk);
	row_set_text(row, COL_OP, op_names[key->op]);
	free(disk);
}

static void fill_row(struct probe *probe, struct row *row, const struct raw_row *from)
{
	struct biosize *state = probe->state;
	const char *device = row_text(row, COL_DEVICE);

	row_set(row, COL_COUNT, from->series[SERIES_SIZE].count + from->counters[COUNTER_UNSIZED]);
	row_set_hist(row, COL_SIZE, &from->series[SERIES_SIZE]);
	row_set_hist(row, COL_LATENCY, &from->series[SERIES_LATENCY]);
	row_set_hist(row, COL_QUEUE, &from->series[SERIES_QUEUE]);
	row_set(row, COL_ERRORS, from->counters[COUNTER_ERRORS]);
	if (!device || !from->counters[COUNTER_BENEATH]) {
		row_merge_values(state->total, row, ACROSS_ROWS);
		state->by_workers += from->counters[COUNTER_BY_WORKERS];
	} else if (!strings_have(&state->beneath, device)) {
		strings_add(&state->beneath, device);
	}
}

static void fill_event(struct probe *probe, struct row *row, const struct event_head *from)
{
	static const int column_of[EVENT_VALUES] = { [VALUE_SIZE] = COL_SIZE,
						     [VALUE_LATENCY_NS] = COL_LATENCY,
						     [VALUE_QUEUE_NS] = COL_QUEUE };

	(void)probe;
	for (int i = VALUE_SIZE; i < EVENT_VALUES; i++)
		if (from->values[i] != NO_VALUE)
			row_set(row, column_of[i], from->values[i]);
}

static uint32_t flag_named(const char *name)
{
	int bit = btf_enumerator(name);

	return bit < 0 ? 0 : 1U << bit;
}

static void choose_hooks(struct biosize_bpf *skel)
{
	bool has_io_start = btf_argument_count("block_io_start") > 0;

	skel->rodata->has_io_start = has_io_start;
	skel->rodata->issue_has_queue = btf_argument_count("block_rq_issue") > 1;
	skel->rodata->bio_hooks_have_queue = btf_argument_count("block_bio_queue") > 1;
	skel->rodata->bio_traced_flag = flag_named("BIO_TRACE_COMPLETION");
	skel->rodata->bio_chain_flag = flag_named("BIO_CHAIN");
	bpf_program__set_autoload(skel->progs.on_request, has_io_start);
	bpf_program__set_autoload(skel->progs.on_merge, has_io_start);
	bpf_program__set_autoload(skel->progs.on_first_bio, !has_io_start);
	bpf_program__set_autoload(skel->progs.on_front_merge, !has_io_start);
}

/* Without --device, one that takes only bios may yet appear. */
static bool needs_bio_hooks(const struct biosize *state)
{
	for (size_t i = 0; i < state->devices.count; i++)
		if (state->devices.items[i].chosen && !state->devices.items[i].takes_requests)
			return true;
	return !state->words.count;
}

static void size_maps(struct biosize_bpf *skel, size_t devices, bool is_part)
{
	uint32_t cpus = (uint32_t)libbpf_num_possible_cpus(), slots = FEWEST_SLOTS;

	while (slots < cpus * SLOTS_PER_CPU && slots < (is_part ? MOST_SLOTS / 2 : MOST_SLOTS))
		slots *= 2;
	skel->rodata->io_slot_mask = slots - 1;
	bpf_map__set_max_entries(skel->maps.io_slots, slots + cpus * SPARE_SLOTS);
	bpf_map__set_max_entries(skel->maps.rules, (uint32_t)devices + MOST_NEW_DISKS);
	if (!skel->rodata->has_io_start)
		bpf_map__set_max_entries(skel->maps.bio_owners, slots);
}

/* Of too many events, a report keeps those that are largest in the first of their numbers. */
static void put_latency_first(struct layout *events)
{
	for (int i = 0; i < events->shown_count; i++)
		if (events->shown[i] >= COL_SIZE && events->shown[i] <= COL_QUEUE)
			events->shown[i] =
				events->shown[i] == COL_QUEUE ? COL_SIZE : events->shown[i] + 1;
}

static int open_biosize(struct probe *probe, struct error *error)
{
	static const struct loader_plan plan = {
		.key_size = sizeof(struct row_key),
		.cells_per_row = 12,
		.fill_key = fill_key,
		.fill_row = fill_row,
		.fill_event = fill_event,
	};
	struct biosize *state = probe->state;
	struct biosize_bpf *skel = state->skel = biosize_bpf__open_opts(loader_open_options());

	if (!skel)
		return loader_fail_to_open(error);
	choose_hooks(skel);
	size_maps(skel, state->devices.count, probe->settings->is_part);
	skel->rodata->follows_bios = needs_bio_hooks(state);
	bpf_program__set_autoload(skel->progs.on_bio, skel->rodata->follows_bios);
	bpf_program__set_autoload(skel->progs.on_bio_complete, skel->rodata->follows_bios);
	skel->rodata->over_is_size = state->over_is_size;
	skel->rodata->only_chosen_devices = state->words.count;
	if (probe->lists_events && !state->over_is_size)
		put_latency_first(probe->layouts[1]);
	if (loader_load(probe, skel, skel->skeleton, &plan, error) || store_rules(state, error))
		return -1;
	skel->bss->is_following = true;
	skel->bss->early_bios = (int64_t)block_stalls_open(&state->stalls, &state->devices);
	return 0;
}

/* Lists what the kernel counts as stuck, and the hooks never saw. */
static void add_stall(const struct probe *probe, struct report *report,
		      const struct block_stall *stall)
{
	const struct target *target = &probe->settings->target;
	struct table *table = report->in_flight;
	uint64_t unseen = stall->count;

	for (size_t i = 0; unseen && i < table->rows.count; i++) {
		const struct row *row = table->rows.items[i];
		const char *op = row_text(row, COL_OP);
		/* Some kernels count a flush among the reads too. */
		bool same_side = strcmp(op, op_names[OP_FLUSH]) == 0 ||
				 (strcmp(op, op_names[OP_READ]) != 0) == stall->writes;

		if (same_side && !row_number(row, COL_FINISHED) &&
		    strcmp(row_text(row, COL_DEVICE), stall->device) == 0 &&
		    row_number(row, COL_AGE) >= stall->age_ns)
			unseen = stall->counts_pieces && row_has(row, COL_COMM) ? 0 : unseen - 1;
	}
	if (!unseen || table->omitted)
		return;
	if (targets_tasks(target) || target->cgroups.count) {
		report_note(report, "%s has %s stuck that may or may not be the target's: %" PRIu64,
			    stall->device, stall->writes ? "writes" : "reads", unseen);
		return;
	}
	report_note(report,
		    "I/O that is stuck where no hook saw it comes from the kernel's counts: "
		    "it has no owner or size, and a flush or discard reads as a write");
	for (; unseen && table->rows.count < MAX_IN_FLIGHT; unseen--) {
		struct row *row = row_new(table->layout);

		row_set_text(row, COL_DEVICE, stall->device);
		row_set_text(row, COL_OP, op_names[stall->writes ? OP_WRITE : OP_READ]);
		if (stall->age_ns)
			row_set(row, COL_AGE, stall->age_ns);
		row_set(row, COL_FINISHED, false);
		table_append(table, row);
	}
	table->omitted += unseen;
}

/* Without --device, what is stacked later counts once from the next report on. */
static int follow_stacks(struct biosize *state, struct report *report, struct error *error)
{
	struct block_devices now = { 0 };

	block_devices_read(&now);
	for (size_t i = 0; i < now.count; i++)
		now.items[i].chosen = !now.items[i].partition;
	block_devices_mark_beneath(&now);
	for (size_t i = 0; i < now.count; i++) {
		const struct block_device *old =
			block_device_named(&state->devices, now.items[i].name);

		if (now.items[i].beneath != (old && old->beneath))
			report_note(report,
				    "the stack above %s changed in this window, so the total may "
				    "count its I/O twice or not at all",
				    now.items[i].name);
	}
	block_devices_free(&state->devices);
	state->devices = now;
	return store_rules(state, error);
}

/* Bios have no queue time, which is not the same as one of 0. */
static void void_queue_time(struct report *report, struct row *row)
{
	if (!row->values[COL_LATENCY].hist->count || row->values[COL_QUEUE].hist->count)
		return;
	hist_free(row->values[COL_QUEUE].hist);
	free(row->values[COL_QUEUE].hist);
	row->values[COL_QUEUE].hist = NULL;
	row->set &= ~bit_of(COL_QUEUE);
	report_note(
		report,
		"a device without requests has no queue time; its latency_ns has all of the wait");
}

static void add_notes(const struct probe *probe, struct report *report)
{
	const struct biosize *state = probe->state;
	char *names;
	size_t size;
	FILE *out = memory_stream(&names, &size);

	for (size_t i = 0; i < state->beneath.count; i++)
		fprintf(out, "%s%s", i ? ", " : "", state->beneath.items[i]);
	memory_stream_close(out);
	if (size)
		report_note(report,
			    "the total counts stacked I/O once, at the top, and so leaves out what "
			    "lies beneath: %s",
			    names);
	free(names);
	for (size_t i = 0; i < report->in_flight->rows.count; i++)
		if (!row_has(report->in_flight->rows.items[i], COL_COMM))
			report_note(report, "I/O that began before the hooks has no owner, and no "
					    "service time unless its issue was seen");
	if (state->by_workers)
		report_note(report, "kernel workers submit writeback and throttled I/O for others; "
				    "--by cgroup says for whom");
	if (state->skel->bss->left_out_workers && targets_tasks(&probe->settings->target))
		report_note(report, "writes from kernel workers are left out, and the target's "
				    "buffered writes may be among them; --cgroup includes those");
	state->skel->bss->left_out_workers = false;
}

static int read_biosize(struct probe *probe, struct report *report, struct error *error)
{
	struct biosize *state = probe->state;

	state->total = probe_new_row(probe);
	state->by_workers = 0;
	strings_free(&state->beneath);
	loader_add_in_flight(probe->loader, state->skel->bss->under_way,
			     state->skel->bss->under_way_count);

	int result = loader_read(probe, report, error);

	row_free(report->total);
	report->total = state->total;
	if (result)
		return -1;
	void_queue_time(report, report->total);
	for (size_t i = 0; i < report->rows->rows.count; i++)
		void_queue_time(report, report->rows->rows.items[i]);
	add_notes(probe, report);
	state->elapsed_ns += report->duration_ns;
	block_stalls_update(&state->stalls, state->elapsed_ns);
	for (size_t i = 0; i < state->stalls.found.count; i++)
		add_stall(probe, report, &state->stalls.found.items[i]);
	if (state->words.count ||
	    (report->ended == ENDED_INTERVAL && state->elapsed_ns - state->listed_ns < NS_PER_S))
		return 0;
	state->listed_ns = state->elapsed_ns;
	return follow_stacks(state, report, error);
}

static void close_biosize(struct probe *probe)
{
	struct biosize *state = probe->state;

	strings_free(&state->words);
	strings_free(&state->beneath);
	block_devices_free(&state->devices);
	block_stalls_free(&state->stalls);
}

/* A path may hold spaces and commas, so only what is no path is split. */
static int parse_devices(void *field, const char *value, struct error *error)
{
	if (path_check_answers(value, error))
		return -1;
	if (access(value, F_OK))
		return option_list(field, value, error);
	strings_add(field, value);
	return 0;
}

#define STATE(member) .offset = offsetof(struct biosize, member)

static const struct option_spec options[] = {
	{ .name = "device",
	  .value = "LIST",
	  .parse = parse_devices,
	  STATE(words),
	  .completion = COMPLETE_FILE,
	  .help = "Only these disks or partitions: by name, by node, or by any path on them" },
	{ .name = "latency", STATE(draws_latency), .help = "Draw service time instead of size" },
	{ .name = "queue", STATE(draws_queue), .help = "Draw queue time instead of size" },
	{ 0 },
};

static const struct key keys[] = {
	{ "device", BY_DEVICE },
	{ "op", BY_OP },
	{ "process", BY_PROCESS },
	{ "thread", BY_THREAD },
	{ "comm", BY_COMM },
	CGROUP_KEYS,
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool biosize -d 10", "Sizes and times for each disk and operation" },
	{ "rztool biosize --device /var/lib --by process,op", "Who uses the disk under a folder" },
	{ "rztool biosize --latency --over 50ms", "Service times, and each slow request" },
	{ "rztool biosize --by cgroup,op --over 1M", "Whose writeback it is, and large requests" },
	{ 0 },
};

const struct command biosize_command = {
	.name = "biosize",
	.question = QUESTION_STORAGE,
	.summary = "Block I/O: sizes, service time and queue time",
	.description =
		"Measures block I/O for each device and operation: its size, how long it queued in "
		"the kernel, and how long the device took. Devices without requests "
		"(device-mapper, "
		"md, zram, NVMe multipath) are measured from their bios. The total counts I/O "
		"through stacked "
		"devices once, at the top.\n"
		"I/O belongs to the task that submitted it, whoever dispatched it. What a kernel "
		"thread submits, such as writeback, belongs to the cgroup that it is charged to. "
		"--over takes a size, or a time that it compares with queue and service time "
		"together.",
	.limits = "I/O is counted in the report in which it ends. A merged request has one owner, "
		  "and so has a flush that several wait for. A flush is of a whole disk, so it is "
		  "shown under the disk's name when a partition is chosen.\n"
		  "Buffered writes reach the disk from a kernel worker, so --pid and PROGRAM miss "
		  "them unless the process syncs. They have a cgroup only under cgroup v2 with "
		  "the io and memory controllers. Time spent in a cgroup's throttle, or waiting "
		  "for a free request, comes before queue time and is not measured.\n"
		  "I/O sent straight to a member of a stack, as in a RAID resync, is in the "
		  "member's row and not in the total, unless --device leaves the upper device "
		  "out. A loop device on a file is not a stack. Device-mapper and md may count "
		  "the pieces of a bio that they split; here it is one. Up to Linux 6.1, swap on "
		  "zram is invisible.\n"
		  "Among sizes that are not all round, a percentile is the middle of its bucket, "
		  "so 4K can read as 4.12K.\n"
		  "I/O that began before the window has no owner. If it never ends, it is listed "
		  "only when the device's own counts prove it, because fewer ended than were "
		  "under way at the start. Where the tracepoint block_io_start is missing, as in "
		  "Linux 5.10 and 6.1, a request that has not reached the driver is not listed "
		  "with its owner. A bio that has waited for a usable NVMe path since before the "
		  "window is not listed until it ends.\n"
		  "A disk's rows cover all its partitions. A partition that --device names, or "
		  "that holds its path, has rows of its own. Rows without the key device leave "
		  "out the lower layers of a stack, as the total does. A stack that is built "
		  "during a run counts once only from a later report on, and a note says so. With "
		  "NVMe multipath, the namespace (nvme0n1) has each bio as it was submitted, and "
		  "its paths (nvme0c0n1) have the requests and their queue time; --device takes "
		  "either. RAID 5 writes to its members from the array's own thread, which owns "
		  "that I/O in their rows. Beneath a RAID 0 array of Linux 5.10, a member without "
		  "requests has no row, but the array's row and the total are right.\n"
		  "Bytes and counts equal the device's stat file, with these further exceptions. "
		  "That file books each request for a flush as a write of no bytes, while biosize "
		  "counts the flushes that the device was sent, which is the 16th field. An NVMe "
		  "namespace counts the requests of its paths, so only its bytes are equal, and "
		  "on Linux 5.10 and 6.1 it counts nothing. zram leaves out discards. To biosize "
		  "a partition is its range of sectors, while its stat file leaves out what "
		  "reaches them through the whole disk.\n"
		  "The table of I/O under way has 16,384 slots, or up to 131,072 with many CPUs. "
		  "I/O that finds no slot is counted without its owner and times, a bio also "
		  "without its size, and in lost.no_memory. I/O whose end a hook missed is "
		  "counted without a service time, and in lost.unmatched.",
	.examples = examples,
	.options = options,
	.style = { .title = "Block I/O size", .nothing = "No block I/O ended." },
	.keys = keys,
	.default_by = BY_DEVICE | BY_OP,
	.columns = biosize_columns,
	.default_sort = "size_bytes",
	.merge_rules = &(const struct merge_rules){ .prepare_events = put_latency_first },
	.over_unit = UNIT_NS,
	.parses_over = true,
	.needs_bpf = true,
	.has_in_flight = true,
	.state_size = sizeof(struct biosize),
	.configure = configure_biosize,
	.open = open_biosize,
	.read = read_biosize,
	.close = close_biosize,
};
