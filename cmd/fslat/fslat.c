#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/fslat/columns.h"
#include "base/suggest.h"
#include "fslat/fslat.skel.h"
#include "loader/btf_query.h"
#include "cmd/fslat/file_calls.h"
#include "cmd/fslat/fs_layer.h"
#include "cmd/fslat/mount_filter.h"
#include "loader/paths.h"
#include "system/syscall_names.h"

#define FEWEST_PATHS 4096

static const char *const op_names[OPS + 1] = {
	[OP_READ] = "read",   [OP_WRITE] = "write",     [OP_OPEN] = "open",
	[OP_FSYNC] = "fsync", [OP_GETATTR] = "getattr",
};

static const char *const layer_names[] = { [LAYER_SYSCALL] = "syscall", [LAYER_FS] = "fs", NULL };

struct fslat {
	struct mount_filter filter;
	enum layer layer;
	struct fs_layer fs_layer;
	struct strings op_words;
	bool wants[OPS];
	struct paths paths;
	bool lacks_names; /* in the report being read */
	struct fslat_bpf *skel;
};

static int parse_layer(void *field, const char *value, struct error *error)
{
	int layer = parse_choice("layer", value, layer_names, error);

	*(enum layer *)field = layer == LAYER_FS ? LAYER_FS : LAYER_SYSCALL;
	return layer < 0 ? -1 : 0;
}

static int configure_fslat(struct probe *probe, struct error *error)
{
	struct fslat *state = probe->state;

	for (int op = 0; op < OPS; op++)
		state->wants[op] = !state->op_words.count;
	for (size_t i = 0; i < state->op_words.count; i++) {
		int op = parse_choice("operation", state->op_words.items[i], op_names, error);

		if (op < 0)
			return error_prefix(error, "--op");
		if (op == OP_GETATTR && state->layer != LAYER_FS)
			return fail(error, STATUS_USAGE, "--op: only --layer fs times getattr");
		state->wants[op] = true;
	}
	for (size_t i = 0; i < state->filter.paths.count; i++)
		probe_narrow_target(probe, "on %s", state->filter.paths.items[i]);
	for (size_t i = 0; i < state->filter.fstypes.count; i++)
		probe_narrow_target(probe, "on %s", state->filter.fstypes.items[i]);
	if (mount_filter_resolve(&state->filter, error))
		return -1;
	if (state->layer != LAYER_FS)
		return 0;
	probe->style.title = "Latency inside filesystems";
	return fs_layer_choose(&state->fs_layer, &state->filter, error);
}

static const char *name_of_op(uint64_t op)
{
	if (op == OP_READ_SUBMIT || op == OP_WRITE_SUBMIT)
		return op == OP_READ_SUBMIT ? "read_submit" : "write_submit";
	return op_names[op % OPS];
}

static void set_shown_path(struct row *row, int column, const struct mount_name *mount,
			   const char *path)
{
	char *shown = path && mount && mount->namespace
			      ? xasprintf("%" PRIu32 ":%s", mount->namespace, path)
			      : NULL;

	row_set_text(row, column, shown ? shown : path);
	free(shown);
}

static void fill_key(struct probe *probe, struct row *row, const void *from)
{
	struct fslat *state = probe->state;
	const struct row_key *key = from;
	const struct mount_name *mount = paths_mount(&state->paths, key->mount);
	const char *file = paths_text(&state->paths, key->file);

	row_set_text(row, COL_OP, name_of_op(key->op));
	row_set_text(row, COL_FILE, file);
	set_shown_path(row, COL_SHOWN_FILE, mount, file);
	state->lacks_names |= (key->file && !file) || (key->mount && (!mount || !mount->point));
	if (!mount)
		return;
	row_set_text(row, COL_MOUNT, mount->point);
	set_shown_path(row, COL_SHOWN_MOUNT, mount, mount->point);
	row_set_text(row, COL_FSTYPE, mount->fstype);
	row_set_text(row, COL_SHOWN_FSTYPE, mount->fstype);
	if (mount->namespace)
		row_set(row, COL_MNTNS, mount->namespace);
}

static void fill_row(struct probe *probe, struct row *row, const struct raw_row *from)
{
	const struct hist *latency = &from->series[SERIES_LATENCY];

	(void)probe;
	row_set(row, COL_COUNT, latency->count + from->counters[COUNTER_UNTIMED]);
	row_set(row, COL_ERRORS, from->counters[COUNTER_ERRORS]);
	row_set(row, COL_BYTES, from->counters[COUNTER_BYTES]);
	row_set_hist(row, COL_LATENCY, latency);
}

static void fill_event(struct probe *probe, struct row *row, const struct event_head *from)
{
	(void)probe;
	row_set(row, COL_LATENCY, from->values[VALUE_LATENCY_NS]);
	row_set(row, COL_BYTES, from->values[VALUE_BYTES]);
	if (from->values[VALUE_ERRNO])
		row_set_text(row, COL_ERRNO,
			     show_errno((unsigned int)from->values[VALUE_ERRNO]).text);
}

static void choose_programs(struct fslat *state)
{
	struct fslat_bpf *skel = state->skel;
	bool in_fs = state->layer == LAYER_FS;

	skel->rodata->layer = state->layer;
	bpf_program__set_autoload(skel->progs.on_enter, !in_fs);
	bpf_program__set_autoload(skel->progs.on_exit, !in_fs);
	bpf_program__set_autoload(skel->progs.on_io_uring_req, !in_fs);
	bpf_program__set_autoload(skel->progs.on_io_uring_sqe, !in_fs);
	/* A kernel has that hook under one of two names, or has no io_uring. */
	load_only_if_traced(skel->progs.on_io_uring_req);
	load_only_if_traced(skel->progs.on_io_uring_sqe);
	bpf_program__set_autoload(skel->progs.on_fs_entry, false);
	bpf_program__set_autoload(skel->progs.on_fs_exit, false);
	if (!in_fs)
		return;

	uint32_t users = FS_FIRST_USER + (uint32_t)state->fs_layer.hooks.targets.count;

	bpf_map__set_max_entries(skel->maps.path_scratch, users);
	bpf_map__set_max_entries(skel->maps.endings, users);
	memcpy(skel->rodata->timed_magics, state->fs_layer.magics, sizeof(state->fs_layer.magics));
	fentry_prepare(&state->fs_layer.hooks, skel->progs.on_fs_entry, skel->progs.on_fs_exit);
}

static int open_fslat(struct probe *probe, struct error *error)
{
	struct loader_plan plan = {
		.key_size = sizeof(struct row_key),
		.fill_key = fill_key,
		.fill_row = fill_row,
		.fill_event = fill_event,
	};
	struct fslat *state = probe->state;

	if (state->layer == LAYER_FS && fs_layer_find(&state->fs_layer, state->wants, error))
		return -1;

	struct fslat_bpf *skel = state->skel = fslat_bpf__open_opts(loader_open_options());
	uint32_t paths =
		probe->by & BY_FILE || probe->lists_events ? 2 * probe->settings->max_rows : 0;

	if (!skel)
		return loader_fail_to_open(error);
	file_calls_fill(skel->rodata->forms, state->wants, state->layer);
	choose_programs(state);
	paths_configure(probe, skel->obj, &skel->data_paths->path_globals,
			paths > FEWEST_PATHS ? paths : FEWEST_PATHS);
	mount_filter_configure(&state->filter, skel->obj, &skel->rodata_mounts->mount_choice);
	if (loader_load(probe, skel, skel->skeleton, &plan, error) ||
	    mount_filter_fill(&state->filter, skel->obj, error))
		return -1;
	return state->layer == LAYER_FS
		       ? fs_layer_attach(&state->fs_layer, probe->settings->verbose, error)
		       : 0;
}

static void note_submissions(struct probe *probe, struct report *report)
{
	static const char *const names[] = {
		[ASYNC_IO_URING] = "io_uring",
		[ASYNC_AIO] = "AIO",
	};
	struct fslat *state = probe->state;
	__u64 *counts = state->skel->bss->submissions[loader_epoch(probe->loader) & 1];

	for (size_t kind = 0; kind < COUNT_OF(names); kind++)
		if (counts[kind])
			report_note(report,
				    "%llu %s submission%s, of any kind and on any mount, could not "
				    "be timed and %s left out",
				    counts[kind], names[kind], counts[kind] == 1 ? "" : "s",
				    counts[kind] == 1 ? "is" : "are");
	if (counts[ASYNC_QUEUED])
		report_note(report,
			    "for read_submit and write_submit (%llu here) the latency is the time "
			    "to queue the I/O, not to complete it",
			    counts[ASYNC_QUEUED]);
	memset(counts, 0, ASYNC_KINDS * sizeof(*counts));
}

static int read_fslat(struct probe *probe, struct report *report, struct error *error)
{
	struct fslat *state = probe->state;

	if (state->filter.has_foreign_mount && state->wants[OP_OPEN] &&
	    state->layer == LAYER_SYSCALL)
		report_note(report, "opens that failed on another namespace's mount may be "
				    "missing; without --mount they are all counted");
	if (state->wants[OP_OPEN] && state->layer == LAYER_SYSCALL &&
	    mount_filter_misjudges_paths(&state->filter))
		report_note(report,
			    "opens that failed under a mount point of %d bytes or more are "
			    "chosen as if they were on the mount above it",
			    MOUNT_PREFIX_BYTES);
	state->lacks_names = false;
	if (paths_read(&state->paths, probe, state->skel->obj,
		       &state->skel->data_paths->path_globals, error) ||
	    loader_read(probe, report, error))
		return -1;
	if (state->lacks_names)
		report_note(report, "there was no room for some paths, which are null; a larger "
				    "--max-rows or a shorter --interval keeps more");
	note_submissions(probe, report);
	if (state->layer == LAYER_FS)
		fs_layer_read(&state->fs_layer, report);
	return 0;
}

static void close_fslat(struct probe *probe)
{
	struct fslat *state = probe->state;

	fs_layer_free(&state->fs_layer);
	mount_filter_free(&state->filter);
	strings_free(&state->op_words);
	paths_free(&state->paths);
}

#define STATE(member) .offset = offsetof(struct fslat, member)

static const struct option_spec options[] = {
	{ .name = "mount",
	  .value = "PATH",
	  .parse = option_mount,
	  STATE(filter.paths),
	  .completion = COMPLETE_DIRECTORY,
	  .help = "Only the filesystem mounted here, wherever else it is mounted too. For a "
		  "container's, give /proc/PID/root/PATH" },
	{ .name = "fstype",
	  .value = "LIST",
	  .parse = option_list,
	  STATE(filter.fstypes),
	  .help = "Only filesystems of these types. nfs includes nfs4, and fuse all of FUSE" },
	{ .name = "op",
	  .value = "LIST",
	  .parse = option_list,
	  STATE(op_words),
	  .completion = COMPLETE_CHOICES,
	  .choices = op_names,
	  .help = "Only these operations: read, write, open, fsync; with --layer fs, also "
		  "getattr" },
	{ .name = "layer",
	  .value = "LAYER",
	  .parse = parse_layer,
	  STATE(layer),
	  .completion = COMPLETE_CHOICES,
	  .choices = layer_names,
	  .help = "Where to time: syscall (the default), or fs for the filesystem's own functions, "
		  "which also see io_uring, AIO and the kernel's I/O" },
	{ 0 },
};

static const struct key keys[] = {
	{ "mount", BY_MOUNT },
	{ "op", BY_OP },
	{ "file", BY_FILE },
	{ "process", BY_PROCESS },
	{ "thread", BY_THREAD },
	{ "comm", BY_COMM },
	CGROUP_KEYS,
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool fslat -d 10", "Which mount makes applications wait, and in what" },
	{ "rztool fslat --mount / --by file,op", "The files that were waited for longest" },
	{ "rztool fslat --op fsync --over 10ms", "Each slow sync, with its process and file" },
	{ "rztool fslat --fstype nfs --by process", "Who waits for NFS" },
	{ "rztool fslat --layer fs --by comm,op", "With io_uring, AIO and kernel threads" },
	{ 0 },
};

const struct command fslat_command = {
	.name = "fslat",
	.question = QUESTION_STORAGE,
	.summary = "Time that applications wait in file reads, writes, opens and syncs",
	.description =
		"Times read, write, open and fsync at the system call, so it sees what the "
		"application saw, on every filesystem. The vectored and positional calls, "
		"sendfile, splice and copy_file_range are reads and writes; fdatasync, "
		"sync_file_range and syncfs count as fsync.\n"
		"Only regular files and folders count: not pipes, sockets, terminals, devices or "
		"memfds. An open that fails or hangs has no file, and shows the path as it was "
		"given, with a null mount.\n"
		"--layer fs times the functions of ext4, xfs, btrfs and overlay instead, whoever "
		"calls them, and adds getattr. It needs fentry, and for a filesystem that is a "
		"module, CAP_SYS_ADMIN.",
	.limits = "io_uring and AIO cannot be timed at the system call; a note says how many "
		  "submissions there were. Page faults on mapped files, msync, sync, close, stat "
		  "and changes to folders are not measured.\n"
		  "A copy between two files is a read of one and a write of the other, each with "
		  "the time of the whole call. sendfile and splice include any wait for their "
		  "socket or pipe. An operation that began before the window, or is still under "
		  "way at its end, is counted without a latency.\n"
		  "Under --mount and --fstype, a failed open is chosen by the spelling of its "
		  "path or, if that is relative, by the folder that it starts from. A path of "
		  "more than 4,096 bytes or about 250 names begins with \"...\", and one on a "
		  "mount that has been detached with \"(detached)\". A kernel with full "
		  "preemption may skip a hook under load; lost.skipped then bounds the "
		  "difference.\n"
		  "--layer fs leaves out what happens before the filesystem is called: looking up "
		  "or creating a file, and waiting for a frozen filesystem. An fsync inside a "
		  "write counts as well as the write. Of operations that began before rztool, it "
		  "lists only read, write and fsync system calls that are still blocked.\n"
		  "An open is open, openat, openat2, creat or open_by_handle_at. Files of procfs "
		  "and sysfs count too. A file on an overlay counts once, under the overlay. A "
		  "path of another mount namespace has that namespace as a prefix, unless rztool "
		  "sees the same mount at the same point. Together with --fstype, each --mount "
		  "must have one of those types, or the status is 2.\n"
		  "A hung open is chosen by the mount that its lookup has reached. One that waits "
		  "for the other end of a FIFO is in flight like any other, because its file is "
		  "not known yet. An operation is left out if another thread had closed its "
		  "descriptor before the window began.\n"
		  "Under --layer fs, asynchronous I/O that returns once it is queued is "
		  "read_submit or write_submit, with the time to queue it. A buffered read then "
		  "counts again as read, with its bytes. A try that would have blocked, by "
		  "io_uring or with RWF_NOWAIT, does not count, but its repetition does. Opens of "
		  "folders, page faults, writeback, syncfs, sync_file_range and copies by reflink "
		  "are left out. ext3 is covered where ext4 serves it. Without --mount or "
		  "--fstype, the filesystems that are loaded at the start are hooked, and a note "
		  "names them. The kernel verifies two programs for each function, so those "
		  "options and --op make the start quicker.\n"
		  "With full preemption, two threads that only read, on one emulated CPU, lost "
		  "half their calls under --layer fs. The count plus lost.skipped covers the "
		  "truth. An operation nested more than three deep is counted in lost.no_memory.",
	.examples = examples,
	.options = options,
	.style = { .title = "File operation latency", .nothing = "No file operation ended." },
	.keys = keys,
	.default_by = BY_MOUNT | BY_OP,
	.columns = fslat_columns,
	.default_sort = "latency_ns",
	.merge_rules = &fslat_merge_rules,
	.over_unit = UNIT_NS,
	.needs_bpf = true,
	.has_in_flight = true,
	.state_size = sizeof(struct fslat),
	.configure = configure_fslat,
	.open = open_fslat,
	.read = read_fslat,
	.close = close_fslat,
};
