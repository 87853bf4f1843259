#include <stdlib.h>
#include <string.h>

#include "cmd/syscalls/columns.h"
#include "base/parse.h"
#include "base/text.h"
#include "loader/loader.h"
#include "syscalls/syscalls.skel.h"
#include "cmd/syscalls/classic_hooks.h"
#include "cmd/syscalls/listing.h"
#include "system/syscall_table.h"
#include "system/syscall_names.h"

struct syscalls {
	struct strings chosen;
	bool errors_only;
	bool count_only;
	bool with_paths;
	bool with_idle;
	uint16_t traits[ABI_COUNT][SYSCALL_NUMBERS];
	struct syscall_listing listing;
	struct classic_hooks classic;
	struct syscalls_bpf *skel;
};

/* The hooks keep these few bits in a row's key, where the whole description would not fit. */
static uint16_t traits_of(struct syscall_info call)
{
	return (uint16_t)(call.path | (call.flags & TRAIT_FLAGS));
}

/* A name chooses the call in every ABI; a number, in this machine's own. */
static int choose(struct syscalls *state, const char *word, struct error *error)
{
	bool found = false, is_number = *word >= '0' && *word <= '9';
	uint64_t number = 0;

	if (is_number && parse_integer(word, 0, SYSCALL_NUMBERS - 1, &number, error))
		return -1;
	for (uint32_t abi = 0; abi < ABI_COUNT && syscall_abi_name(abi); abi++)
		for (int n = 0; n < SYSCALL_NUMBERS; n++) {
			struct syscall_id call = { n, abi };

			if (is_number ? abi == ABI_NATIVE && n == (int)number
				      : strcmp(syscall_name(call).text, word) == 0) {
				state->traits[abi][n] &= (uint16_t)~TRAIT_IGNORED;
				found = true;
			}
		}
	return found ? 0 : fail_unknown_syscall(word, error);
}

/* Called without a word for --list itself, and with each operand. */
static int take_list_word(void *field, const char *word, struct error *error)
{
	struct syscall_listing *listing = field;

	listing->is_wanted |= !word;
	return word ? option_list(&listing->patterns, word, error) : 0;
}

static int refuse_operand(const char *word, struct error *error)
{
	fail(error, STATUS_USAGE, "unexpected argument '%s'", word);
	if (*word >= '0' && *word <= '9')
		return error_advise(error, "Did you mean -d %s, -i %s or -p %s?", word, word, word);
	return error_advise(error, "To run and measure a program, put -- before it. To choose a "
				   "call, use --syscall or --list.");
}

static int configure_list(struct probe *probe, struct error *error)
{
	struct syscalls *state = probe->state;

	if (state->chosen.count || state->errors_only || state->count_only || state->with_paths ||
	    probe->lists_events || !target_is_everything(&probe->settings->target))
		return fail(error, STATUS_USAGE,
			    "--list measures nothing, so it cannot take a target, --syscall, "
			    "--errors, --count-only, --paths or --over");
	state->listing.with_foreign_abis = state->with_idle;
	state->listing.with_types = probe->settings->wide;
	probe->listing = &syscall_list_shape;
	return syscall_listing_check(&state->listing, error) ? error_prefix(error, "--list") : 0;
}

static int configure_syscalls(struct probe *probe, struct error *error)
{
	struct syscalls *state = probe->state;

	if (state->listing.is_wanted)
		return configure_list(probe, error);
	if (state->listing.patterns.count)
		return refuse_operand(state->listing.patterns.items[0], error);
	if (state->count_only && probe->lists_events)
		return fail(error, STATUS_USAGE,
			    "--over needs the clock that --count-only leaves out");
	for (uint32_t abi = 0; abi < ABI_COUNT; abi++)
		for (int n = 0; n < SYSCALL_NUMBERS; n++)
			state->traits[abi][n] =
				traits_of(syscall_info((struct syscall_id){ n, abi })) |
				(state->chosen.count ? TRAIT_IGNORED : 0);
	for (size_t i = 0; i < state->chosen.count; i++)
		if (choose(state, state->chosen.items[i], error))
			return error_prefix(error, "--syscall");
	if (state->with_paths)
		probe_add_table(probe, &syscalls_paths_shape);
	if (state->count_only) {
		probe->unmeasured = column_bit(COL_LATENCY);
		probe->style.title = "System calls";
	}
	if (state->errors_only) {
		probe->style.title = "Failed system calls";
		probe->style.nothing = "No system call failed.";
	}
	if (state->count_only || state->errors_only)
		probe->default_sort = "count";
	/* Idle waits bury real work only by their time, and only when nobody asked for them. */
	probe->sets_idle_aside = probe->settings->format == FORMAT_TEXT && !state->with_idle &&
				 !state->chosen.count && !state->count_only;
	return 0;
}

static void fill_key(struct probe *probe, struct row *row, const void *from)
{
	const struct row_key *key = from;
	struct word name = syscall_name((struct syscall_id){ key->number, key->abi });
	char *call = xasprintf("%s:%s", syscall_abi_name(key->abi), name.text);

	(void)probe;
	row_set_text(row, COL_SYSCALL, name.text);
	row_set_text(row, COL_ABI, syscall_abi_name(key->abi));
	row_set_text(row, COL_CALL, key->abi == ABI_NATIVE ? name.text : call);
	free(call);
}

static bool is_idle(const void *key)
{
	return ((const struct row_key *)key)->traits & SYSCALL_IDLE;
}

static void fill_row(struct probe *probe, struct row *row, const struct raw_row *from)
{
	const struct syscalls *state = probe->state;
	const struct hist *latency = &from->series[SERIES_LATENCY],
			  *errnos = &from->series[SERIES_ERRNOS];
	struct table *map = row_list(row, COL_ERRNOS);

	row_set(row, COL_COUNT, latency->count + from->counters[COUNTER_UNTIMED]);
	row_set(row, COL_ERRORS, errnos->count);
	if (!state->count_only)
		row_set_hist(row, COL_LATENCY, latency);
	for (size_t i = 0; i < errnos->buckets.count; i++) {
		struct row *item = row_new(map->layout);

		row_set_text(item, ERRNO_NAME, show_errno(errnos->buckets.items[i].index).text);
		row_set(item, ERRNO_COUNT, errnos->buckets.items[i].count);
		table_add(map, item);
	}
}

static void fill_event(struct probe *probe, struct row *row, const struct event_head *from)
{
	(void)probe;
	row_set(row, COL_LATENCY, from->values[VALUE_LATENCY_NS]);
	if (from->values[VALUE_ERRNO])
		row_set_text(row, COL_ERRNO,
			     show_errno((unsigned int)from->values[VALUE_ERRNO]).text);
}

static bool has_no_options(const struct probe *probe)
{
	const struct syscalls *state = probe->state;

	return probe->by == BY_SYSCALL && !probe->lists_events && !state->count_only &&
	       !state->errors_only && !state->with_paths && !state->chosen.count &&
	       target_is_everything(&probe->settings->target);
}

static void choose_hooks(struct syscalls_bpf *skel, bool classic, bool quick)
{
	bpf_program__set_autoload(skel->progs.on_enter, !classic && !quick);
	bpf_program__set_autoload(skel->progs.on_exit, !classic && !quick);
	bpf_program__set_autoload(skel->progs.on_quick_enter, quick);
	bpf_program__set_autoload(skel->progs.on_quick_exit, quick);
	bpf_program__set_autoload(skel->progs.on_classic_enter, classic);
	bpf_program__set_autoload(skel->progs.on_classic_exit, classic);
	bpf_program__set_autoattach(skel->progs.on_classic_enter, false);
	bpf_program__set_autoattach(skel->progs.on_classic_exit, false);
}

static int load_hooks(struct probe *probe, bool classic, struct error *error)
{
	struct loader_plan plan = {
		.key_size = sizeof(struct row_key),
		/* Without a task in the key there are only a few hundred rows. */
		.cells_per_row = probe->by & BY_TASK ? 0 : 1,
		.fill_key = fill_key,
		.fill_row = fill_row,
		.fill_event = fill_event,
		.is_idle = is_idle,
	};
	struct syscalls *state = probe->state;
	struct syscalls_bpf *skel = state->skel = syscalls_bpf__open_opts(loader_open_options());
	struct row_key mask = { .traits = probe->sets_idle_aside ? SYSCALL_IDLE : 0 };

	if (probe->by & BY_SYSCALL)
		memset(&mask, 0xff, sizeof(mask));
	if (!skel)
		return loader_fail_to_open(error);
	skel->rodata->timed = !state->count_only;
	skel->rodata->errors_only = state->errors_only;
	skel->rodata->with_paths = state->with_paths;
	memcpy(&skel->rodata->row_key_mask, &mask, sizeof(mask));
	skel->rodata->unlisted_traits = state->chosen.count ? TRAIT_IGNORED : 0;
	memcpy(skel->rodata->traits, state->traits, sizeof(state->traits));
	choose_hooks(skel, classic, !classic && has_no_options(probe));
	bpf_program__set_autoload(skel->progs.on_exec, state->with_paths);
	if (state->with_paths)
		bpf_map__set_max_entries(skel->maps.paths,
					 loader_map_size(probe, probe->settings->max_rows));
	return loader_load(probe, skel, skel->skeleton, &plan, error);
}

static int open_syscalls(struct probe *probe, struct error *error)
{
	struct syscalls *state = probe->state;
	struct classic_hooks *classic = &state->classic;

	if (probe->listing)
		return 0;
	if (!probe->settings->strict || !kernel_preempts_syscall_hooks())
		return load_hooks(probe, false, error);
	/* The exit first: an entry whose exit went unseen would be counted in the window. */
	if (classic_hooks_open(classic, error) || load_hooks(probe, true, error) ||
	    classic_hooks_attach(classic, CLASSIC_EXIT, state->skel->progs.on_classic_exit, error))
		return -1;
	return classic_hooks_attach(classic, CLASSIC_ENTER, state->skel->progs.on_classic_enter,
				    error);
}

static void add_path(void *table, uint64_t key, const void *value)
{
	const struct path_count *seen = value;
	struct row *row = row_new(((struct table *)table)->layout);

	(void)key;
	row_set_text(row, PATH_SYSCALL, syscall_name(seen->call).text);
	row_set_text(row, PATH_ERRNO, seen->error ? show_errno(seen->error).text : NULL);
	row_set(row, PATH_COUNT, seen->count);
	row_set_text(row, PATH_PATH, seen->readable ? seen->path : NULL);
	if (seen->readable && strlen(seen->path) == PATH_SIZE - 1)
		row_set(row, PATH_TRUNCATED, true);
	table_add(table, row);
}

static int read_paths(struct probe *probe, struct report *report, struct error *error)
{
	struct syscalls_bpf *skel = ((struct syscalls *)probe->state)->skel;
	struct table *table = report_table(report, syscalls_paths_shape.name);
	uint32_t side = loader_epoch(probe->loader) & 1;

	if (loader_drain(probe->loader, skel->maps.paths, add_path, table, error))
		return -1;
	if (skel->bss->paths_left_out[side]) {
		struct row *rest = row_new(table->layout);

		row_set(rest, PATH_OTHER, true);
		row_set(rest, PATH_COUNT, skel->bss->paths_left_out[side]);
		table_add(table, rest);
		report_note(report,
			    "there were more paths than --max-rows; the later ones are \"other\"");
	}
	skel->bss->paths_left_out[side] = 0;
	skel->bss->paths_used[side] = 0;
	return 0;
}

static int read_syscalls(struct probe *probe, struct report *report, struct error *error)
{
	const struct syscalls *state = probe->state;

	if (probe->listing) {
		syscall_listing_fill(&state->listing, report);
		return 0;
	}
	if (state->count_only && probe->settings->format != FORMAT_TEXT)
		report_note(report,
			    "--count-only reads no clock: latency_ns is null, and so is the "
			    "age_ns of a call begun in the window");
	if (state->with_paths && read_paths(probe, report, error))
		return -1;
	return loader_read(probe, report, error);
}

static void close_syscalls(struct probe *probe)
{
	struct syscalls *state = probe->state;

	classic_hooks_close(&state->classic);
	strings_free(&state->listing.patterns);
	strings_free(&state->chosen);
}

#define STATE(member) .offset = offsetof(struct syscalls, member)

static const struct option_spec options[] = {
	{ .name = "syscall",
	  .value = "LIST",
	  .parse = option_list,
	  STATE(chosen),
	  .help = "Only these calls, by name or number" },
	{ .name = "errors", STATE(errors_only), .help = "Only calls that failed" },
	{ .name = "count-only",
	  STATE(count_only),
	  .help = "Count without timing, which is cheaper" },
	{ .name = "paths",
	  STATE(with_paths),
	  .help = "Also list the commonest paths, with their errors" },
	{ .name = "all",
	  STATE(with_idle),
	  .help = "In text, keep idle waits among the other calls, as the other formats do; with "
		  "--list, every ABI" },
	{ .name = "list",
	  .parse = take_list_word,
	  STATE(listing),
	  .help = "Measure nothing: print the number and arguments of each call, or of those "
		  "that match a PATTERN: a name, part of one, a number or a glob. --wide adds "
		  "types" },
	{ 0 },
};

static const struct key keys[] = {
	{ "syscall", BY_SYSCALL },
	{ "process", BY_PROCESS },
	{ "thread", BY_THREAD },
	{ "comm", BY_COMM },
	CGROUP_KEYS,
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool syscalls -d 10", "Where the machine's time in the kernel goes" },
	{ "rztool syscalls --errors --paths --by process,syscall",
	  "Who fails at what, and on which path" },
	{ "rztool syscalls --syscall fsync,fdatasync --over 50ms",
	  "Each slow sync, with its process and time" },
	{ "rztool syscalls --count-only --json -- ls -l",
	  "Count the calls of one program and its children" },
	{ "rztool syscalls --list 'open*'", "The numbers and arguments of some calls" },
	{ 0 },
};

const struct command syscalls_command = {
	.name = "syscalls",
	.question = QUESTION_KERNEL_WORK,
	.summary = "System calls: counts, errors, latency and paths",
	.description =
		"Counts system calls, their errors and their latency, in every ABI that the kernel "
		"runs. A call that blocks through the end of the window shows under in_flight.\n"
		"Text sets idle waits (poll, epoll, futex, sleep, wait, accept) aside, so that "
		"they do not bury real work, and says so. One that fails for a real reason, such "
		"as "
		"EMFILE, is not idle. The other formats, and --fail-if, "
		"include them.",
	.limits = "A call is counted in the report in which it ends. One that began before the "
		  "window, is still under way at its end, never returns (exit) or was refused by "
		  "seccomp is counted without a latency. A call that a signal interrupts counts "
		  "as failed, with an error such as ERESTARTSYS, and again when it restarts.\n"
		  "Latency includes some of the hooks' own cost. Calls answered by the vDSO, and "
		  "operations submitted through io_uring, never enter the kernel as system calls.\n"
		  "--paths shows one path per call, the one that is looked up first or created, "
		  "as the program spelled it.\n"
		  "A newer kernel that preempts may skip a hook under load; lost.skipped then "
		  "bounds the difference. There --strict takes the classic tracepoints, which "
		  "cost more and need tracefs: a readable mount, or CAP_SYS_ADMIN to make a "
		  "private one. --list needs the same to show arguments.\n"
		  "A call whose entry was skipped is not timed and is missing from in_flight, and "
		  "later intervals have a note. If an exit and the next entry of the same call "
		  "are both skipped, the two are timed as one. The kernel also skips the classic "
		  "tracepoints on a CPU whose task was preempted inside a BPF map. rztool "
		  "therefore reads its maps at real-time priority if it may, but another tool "
		  "that reads maps can still cause a loss, and status 6.\n"
		  "A wait that fails is idle only with EAGAIN, ETIMEDOUT, ECHILD, ENOMSG, EINTR "
		  "or a restart. A saved row does not keep those apart from other failures, so "
		  "report then shows the whole row in the main table. In flight, a wait is not "
		  "idle while it is in disk sleep or, since Linux 5.13, waits for a filesystem's "
		  "answer, as a poll can on a dead FUSE mount. Ages in flight count from the "
		  "start of the window at the earliest.\n"
		  "The numbers of --list need no rights. Its arguments are null for a call that "
		  "tracefs does not describe.",
	.examples = examples,
	.options = options,
	.operand = "[--list [PATTERN...]]",
	.operand_option = "list",
	.style = { .title = "System call latency",
		   .nothing = "No system calls ended.",
		   .details = "Errors",
		   .idle_hint = "--all includes them" },
	.keys = keys,
	.default_by = BY_SYSCALL,
	.columns = syscalls_columns,
	.default_sort = "latency_ns",
	.merge_rules = &syscalls_merge_rules,
	.tables = (const struct shape *const[]){ &syscalls_paths_shape, NULL },
	.over_unit = UNIT_NS,
	.needs_bpf = true,
	.has_in_flight = true,
	.state_size = sizeof(struct syscalls),
	.configure = configure_syscalls,
	.open = open_syscalls,
	.read = read_syscalls,
	.close = close_syscalls,
};
