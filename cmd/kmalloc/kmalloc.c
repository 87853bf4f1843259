#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader/btf_query.h"
#include "loader/interrupt.h"
#include "loader/loader.h"
#include "kmalloc/kmalloc.skel.h"
#include "cmd/kmalloc/allocator.h"

#define MOST_CACHES 1024
#define FEWEST_STACKS 1024

enum {
	COL_SITE = COL_OWN,
	COL_CACHE,
	COL_STACK,
	COL_COUNT,
	COL_REQUESTED,
	COL_ALLOCATED,
	COL_SIZE,
	COL_END,
};

static const struct column columns[COL_END + 1] = {
	[COL_SITE] = { KEY_COLUMN("site", "SITE", UNIT_TEXT), .by = BY_SITE | BY_STACK,
		       .help = "The kernel function that asked for the memory; null where kernel "
			       "addresses are hidden." },
	[COL_CACHE] = { KEY_COLUMN("cache", "CACHE", UNIT_TEXT), .by = BY_CACHE,
			.help = "The slab cache's name, a size class such as kmalloc-2k, "
				"kmalloc-large above the classes, or pages." },
	[COL_STACK] = { KEY_COLUMN("stack", NULL, UNIT_TEXT), .by = BY_STACK, .flags = IS_STACK,
			.help = "The kernel stack from its root to the site: a list, which prom "
				"joins with semicolons." },
	[COL_COUNT] = { SUM_COLUMN("count", "COUNT", UNIT_COUNT), .help = "Allocations." },
	[COL_REQUESTED] = { SUM_COLUMN("requested_bytes", "REQUESTED", UNIT_BYTES),
			    .help = "Bytes asked for." },
	[COL_ALLOCATED] = { SUM_COLUMN("allocated_bytes", "ALLOCATED", UNIT_BYTES),
			    .in = IN_ROWS | IN_EVENTS,
			    .help = "Bytes taken, after rounding up to the allocator's sizes." },
	[COL_SIZE] = { DIST_COLUMN("size_bytes", "SIZE", UNIT_BYTES), .in = IN_ROWS | IN_EVENTS,
		       .statistics = { [STAT_MAX] = "MAX" }, .help = "The size asked for." },
};

struct kmalloc {
	bool with_slab;
	bool with_pages;
	struct kmalloc_bpf *skel;
	struct kernel_symbols symbols;

	/* Of the report being read. */
	struct index caches;
	struct index stacks;
	bool lacks_cache;
	bool lacks_stack;
};

static int configure_kmalloc(struct probe *probe, struct error *error)
{
	const struct kmalloc *state = probe->state;

	(void)error;
	if (!probe->settings->by.count && (state->with_slab || state->with_pages))
		probe->by |= BY_CACHE;
	if (probe->by & BY_STACK)
		probe->by |= BY_SITE;
	return 0;
}

/* As /proc/slabinfo spells the size classes. */
static void set_cache(struct kmalloc *state, struct row *row, uint64_t cache)
{
	char class[32];
	const char *name = class;

	if (cache == CACHE_UNKNOWN || cache & CACHE_IS_NAMED)
		name = index_get(&state->caches, cache);
	else if (cache == CACHE_LARGE)
		name = "kmalloc-large";
	else if (cache == CACHE_PAGES)
		name = "pages";
	else if (cache % 1024)
		snprintf(class, sizeof(class), "kmalloc-%" PRIu64, cache);
	else
		snprintf(class, sizeof(class), "kmalloc-%" PRIu64 "k", cache / 1024);
	state->lacks_cache |= !name;
	row_set_text(row, COL_CACHE, name);
}

/* The frames inside the site are those of the allocators and of tracing. */
static void set_stack(struct kmalloc *state, struct row *row, const struct row_key *key)
{
	const struct kernel_stack *stack = index_get(&state->stacks, key->stack);
	size_t first = 0;

	state->lacks_stack |= !stack;
	if (!stack)
		return;
	while (first < stack->depth && stack->frames[first] != key->site)
		first++;
	if (first == stack->depth)
		first = 0;

	char *text = kernel_frames_text(&state->symbols, stack->frames + first,
					stack->depth - first, stack->depth == STACK_FRAMES);

	row_set_text(row, COL_STACK, text);
	free(text);
}

static void fill_key(struct probe *probe, struct row *row, const void *from)
{
	struct kmalloc *state = probe->state;
	const struct row_key *key = from;
	char *site = kernel_frames_text(&state->symbols, &key->site, key->site != 0, false);

	row_set_text(row, COL_SITE, site);
	free(site);
	if (row->layout->is_shown[COL_CACHE])
		set_cache(state, row, key->cache);
	if (row->layout->is_shown[COL_STACK])
		set_stack(state, row, key);
}

static void fill_row(struct probe *probe, struct row *row, const struct raw_row *from)
{
	const struct hist *sizes = &from->series[SERIES_SIZE];

	(void)probe;
	row_set(row, COL_COUNT, sizes->count);
	row_set(row, COL_REQUESTED, sizes->sum);
	row_set(row, COL_ALLOCATED, from->counters[COUNTER_ALLOCATED]);
	row_set_hist(row, COL_SIZE, sizes);
}

static void fill_event(struct probe *probe, struct row *row, const struct event_head *from)
{
	(void)probe;
	row_set(row, COL_SIZE, from->values[VALUE_REQUESTED]);
	row_set(row, COL_ALLOCATED, from->values[VALUE_ALLOCATED]);
}

static void choose_hooks(struct kmalloc *state)
{
	struct kmalloc_bpf *skel = state->skel;
	bool has_node_hooks = btf_has_tracepoint("kmalloc_node");

	skel->rodata->kmalloc_gives_cache = btf_argument_is_pointer("kmalloc", 2);
	skel->rodata->slab_gives_cache = btf_argument_is_pointer("kmem_cache_alloc", 2);
	/* The release that merged the hooks, 6.1, also stopped a hook from interrupting itself. */
	skel->rodata->has_one_writer = !has_node_hooks && !state->with_slab && !state->with_pages;
	skel->rodata->interrupts = interrupt_configure(skel->obj);
	bpf_program__set_autoload(skel->progs.on_kmalloc_node, has_node_hooks);
	bpf_program__set_autoload(skel->progs.on_slab, state->with_slab);
	bpf_program__set_autoload(skel->progs.on_slab_node, state->with_slab);
	load_only_if_traced(skel->progs.on_slab_node);
	bpf_program__set_autoload(skel->progs.on_pages, state->with_pages);
}

static bool hooks_can_name_frames(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_snprintf, NULL) > 0;
}

static int describe_allocators(const struct probe *probe, struct error *error)
{
	struct kmalloc *state = probe->state;
	struct allocator_table *table = &state->skel->rodata->allocators;

	/* Reading the symbols takes 80 ms, which a part puts off until its report. */
	if (!probe->settings->is_part || !hooks_can_name_frames())
		kernel_symbols_update(&state->symbols);
	if (state->symbols.functions.count) {
		if (allocator_list_ranges(table, &state->symbols))
			return 0;
		return fail(error, STATUS_UNSUPPORTED,
			    "this kernel has more than %d allocator functions", ALLOCATOR_RANGES);
	}
	if (hooks_can_name_frames()) {
		allocator_list_names(table);
		return 0;
	}
	/* A kernel this old reports each kmalloc once, so only pages need telling apart. */
	if (!state->with_pages)
		return 0;
	fail(error, STATUS_DENIED, "--pages needs symbols before Linux 5.13, and %s",
	     state->symbols.why_none);
	return error_advise(error, "Without --pages the totals need none.");
}

static int open_kmalloc(struct probe *probe, struct error *error)
{
	struct loader_plan plan = {
		.key_size = sizeof(struct row_key),
		/* A site asks for few sizes; a process, through all its sites, for many. */
		.cells_per_row = probe->by & (BY_SITE | BY_CACHE) ? 3 : 0,
		.preallocates = true,
		.fill_key = fill_key,
		.fill_row = fill_row,
		.fill_event = fill_event,
	};
	struct kmalloc *state = probe->state;
	struct kmalloc_bpf *skel = state->skel = kmalloc_bpf__open_opts(loader_open_options());
	uint32_t rows = probe->settings->max_rows;

	if (!skel)
		return loader_fail_to_open(error);
	choose_hooks(state);
	if (describe_allocators(probe, error)) {
		kmalloc_bpf__destroy(skel);
		return -1;
	}
	skel->rodata->page_size = (uint64_t)getpagesize();
	if (state->with_slab)
		bpf_map__set_max_entries(skel->maps.caches, loader_map_size(probe, MOST_CACHES));
	if (probe->by & BY_STACK || probe->lists_events)
		bpf_map__set_max_entries(
			skel->maps.stacks,
			loader_map_size(probe, rows > FEWEST_STACKS ? rows : FEWEST_STACKS));
	return loader_load(probe, skel, skel->skeleton, &plan, error);
}

static void keep_cache(void *caches, uint64_t key, const void *value)
{
	index_put(caches, key, xstrndup(((const struct cache_name *)value)->text, CACHE_NAME_SIZE));
}

static void keep_stack(void *stacks, uint64_t id, const void *value)
{
	const struct kernel_stack *stack = value;
	size_t size = offsetof(struct kernel_stack, frames) + stack->depth * sizeof(*stack->frames);

	index_put(stacks, id, memcpy(xcalloc(1, size), stack, size));
}

static bool has_ownerless_row(const struct table *table)
{
	for (size_t i = 0; table && i < table->rows.count; i++) {
		const struct row *row = table->rows.items[i];

		if (!row_has(row, COL_COMM) && !row_has(row, COL_CGROUP) && !row_is_other(row))
			return true;
	}
	return false;
}

static void add_notes(const struct probe *probe, struct report *report)
{
	const struct kmalloc *state = probe->state;

	if (state->symbols.why_none && (probe->by & BY_SITE || report->events))
		report_note(report,
			    "sites and stacks have no symbols, because %s; the totals are right",
			    state->symbols.why_none);
	if (state->lacks_cache)
		report_note(report, state->skel->rodata->slab_gives_cache
					    ? "some caches have no name: too many were in use"
					    : "this kernel does not say which slab cache an object "
					      "is from, as Linux 6.0 does; go by the site");
	if (state->lacks_stack)
		report_note(report, "some stacks are missing: the kernel could not unwind them, or "
				    "there were more than --max-rows");
	if (report->lost[LOST_UNMATCHED])
		report_note(report, "the unmatched allocations had no usable stack: their site is "
				    "unknown, and they may be counted twice");
	if ((probe->by & ~probe->hidden_by & BY_TASK && has_ownerless_row(report->rows)) ||
	    has_ownerless_row(report->events))
		report_note(report, "allocations made in interrupts have no process or cgroup");
}

static int read_kmalloc(struct probe *probe, struct report *report, struct error *error)
{
	struct kmalloc *state = probe->state;
	struct loader *loader = probe->loader;

	kernel_symbols_update(&state->symbols);
	state->lacks_cache = state->lacks_stack = false;

	bool failed =
		loader_drain(loader, state->skel->maps.caches, keep_cache, &state->caches, error) ||
		loader_drain(loader, state->skel->maps.stacks, keep_stack, &state->stacks, error) ||
		loader_read(probe, report, error);

	add_notes(probe, report);
	index_free(&state->caches, free);
	index_free(&state->stacks, free);
	return failed ? -1 : 0;
}

static void close_kmalloc(struct probe *probe)
{
	kernel_symbols_free(&((struct kmalloc *)probe->state)->symbols);
}

#define STATE(member) .offset = offsetof(struct kmalloc, member)

static const struct option_spec options[] = {
	{ .name = "slab",
	  STATE(with_slab),
	  .help = "Also count objects from named slab caches, such as dentry" },
	{ .name = "pages",
	  STATE(with_pages),
	  .help = "Also count whole pages: pipe buffers, page cache, page faults" },
	{ 0 },
};

static const struct key keys[] = {
	{ "site", BY_SITE },
	{ "process", BY_PROCESS },
	{ "comm", BY_COMM },
	CGROUP_KEYS,
	{ "cache", BY_CACHE },
	{ "stack", BY_STACK },
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool kmalloc -d 10", "Which kernel functions allocate, and how much" },
	{ "rztool kmalloc --slab --pages --by process,cache",
	  "Who takes kernel memory, and of what kind" },
	{ "rztool kmalloc --over 1M", "Each large allocation, with its process and stack" },
	{ "rztool kmalloc --by stack -n 5 -- ls -l",
	  "The code paths that allocate for one program" },
	{ 0 },
};

const struct command kmalloc_command = {
	.name = "kmalloc",
	.question = QUESTION_KERNEL_WORK,
	.summary = "Kernel allocations: sizes, call sites and caches",
	.description =
		"Counts the kernel's kmalloc calls, with the bytes requested and allocated, by the "
		"function that made them. --slab and --pages add the other allocators, and the key "
		"cache unless --by is given. Each allocation counts once: pages that the slab "
		"allocator takes show as the objects made of them.\n"
		"An allocation in an interrupt belongs to no process or cgroup, and a target "
		"leaves "
		"it out. The key stack implies site. --over goes by the size requested.",
	.limits = "This is the rate of allocation, not the memory in use: frees are not followed. "
		  "Failed allocations are not counted. Nor are per-CPU allocations, or those made "
		  "in bulk, which include most pages of vmalloc and of network page pools.\n"
		  "Caches that the kernel has merged go by the name of one of them, and before "
		  "Linux 6.0 slab caches have no name. A size class covers its accounted and "
		  "reclaimable variants. Before 6.15, a small kvmalloc has kvmalloc as its site; "
		  "--by stack shows the caller.\n"
		  "--pages, --by stack and each event of --over unwind the kernel stack, which "
		  "costs microseconds. A stack keeps 64 frames, those of tracing among them. An "
		  "allocation that interrupts or preempts the hook is counted in lost.skipped.\n"
		  "Symbols come from /proc/kallsyms, which needs CAP_SYSLOG and "
		  "kernel.kptr_restrict below 2, and are read again when a module comes or goes. "
		  "Without them, sites and stacks are null, while totals, caches and processes "
		  "stay right. Before Linux 5.13, --pages needs symbols.\n"
		  "Where the kernel's BTF has no per-CPU variables, interrupts are known by the "
		  "tracepoints of softirqs and IRQ handlers. An allocation in an x86 timer or "
		  "inter-processor interrupt then goes to the task that it interrupted.",
	.examples = examples,
	.options = options,
	.style = { .title = "Kernel allocation sizes",
		   .nothing = "The kernel allocated nothing.",
		   .weight = "allocated_bytes" },
	.keys = keys,
	.default_by = BY_SITE,
	.columns = columns,
	.default_sort = "allocated_bytes",
	.over_unit = UNIT_BYTES,
	.needs_bpf = true,
	.state_size = sizeof(struct kmalloc),
	.configure = configure_kmalloc,
	.open = open_kmalloc,
	.read = read_kmalloc,
	.close = close_kmalloc,
};
