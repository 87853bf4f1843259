#include "cmd/counters/feeds.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "system/file.h"
#include "system/rights.h"

#define MOST_ATTACH_TRIES 4

struct places {
	struct perf_place *items;
	size_t count;
	size_t capacity;
};

unsigned int scope_of(const struct target *target)
{
	unsigned int tasks =
		(target->pids.count ? SCOPE_PROCESS : 0) | (target->tids.count ? SCOPE_THREAD : 0);

	return tasks                   ? tasks
	       : target->program       ? SCOPE_PROGRAM
	       : target->cgroups.count ? SCOPE_CGROUP
				       : SCOPE_MACHINE;
}

/* Takes the reason. Half of a sum would be a wrong answer, so one failure costs the whole source.
 */
static void give_up(struct source *source, char *reason)
{
	for (size_t i = 0; i < source->parser.pick_count; i++)
		if (!source->absences[i])
			source->absences[i] = xstrdup(reason);
	source_close_feeds(source);
	free(reason);
}

static bool is_of_chosen_process(const struct target *target, pid_t tid)
{
	return pids_have(&target->pids, (pid_t)thread_status_number(tid, "Tgid"));
}

static int open_file(const struct source *source, const char *folder)
{
	return file_open(O_RDONLY, "%s/%s", folder, source->origin->file);
}

/* Takes the folder. The feed says what the file is of. */
static void add_file(struct source *source, char *folder, struct feed feed)
{
	const struct origin *origin = source->origin;
	bool is_first = !source->label;

	free(source->label);
	source->label = xasprintf("%s/%s", is_first ? folder : "...", origin->file);
	feed.fd = open_file(source, folder);
	if (feed.fd < 0 && origin->syntax == SYNTAX_PRESSURE && errno == ENOENT)
		give_up(source,
			xstrdup("the kernel keeps no pressure figures (CONFIG_PSI, psi=1)"));
	else if (feed.fd < 0)
		give_up(source,
			xasprintf("cannot open %s/%s: %s", folder, origin->file, strerror(errno)));
	if (source_measures(source, 0))
		VECTOR_ADD(source->feeds, feed);
	else
		feed_end(&feed);
	free(folder);
}

static void add_process_file(struct source *source, pid_t pid)
{
	struct thread_stat stat = { 0 };
	struct feed feed = { .process = pid };
	pid_t thread = living_thread(pid);

	thread_stat_read(pid, pid, &stat);
	feed.started_ns = stat.started_ns;
	if (source->origin->has_children) {
		feed.own_io = xcalloc(1, sizeof(*feed.own_io));
		feed.own_io->pid = pid;
	}
	add_file(source, xasprintf("/proc/%d", thread ? thread : pid), feed);
}

bool feeds_move_to_living_thread(const struct source *source, struct feed *feed)
{
	struct thread_stat stat;
	int fd = file_open(O_RDONLY, "/proc/%d/%s", living_thread(feed->process),
			   source->origin->file);

	/* Looked at last, so that the file is surely not that of a later process with the pid. */
	if (thread_stat_read(feed->process, feed->process, &stat) ||
	    stat.started_ns != feed->started_ns) {
		feed_end(feed);
	} else if (fd >= 0) {
		close(feed->fd);
		feed->fd = fd;
		return true;
	}
	if (fd >= 0)
		close(fd);
	return false;
}

static void add_cgroup_place(struct source *source, const char *folder)
{
	VECTOR_ADD(source->places,
		   (struct source_place){ xstrdup(folder), file_inode("%s", folder) });
}

static void open_files(struct source *source, const struct target *target)
{
	const struct origin *origin = source->origin;
	struct strings folders = { 0 };

	if (source->scope == SCOPE_MACHINE)
		add_file(source, xstrdup("/proc"), (struct feed){ 0 });
	for (size_t i = 0; i < target->pids.count; i++)
		add_process_file(source, target->pids.items[i]);
	for (size_t i = 0; i < target->tids.count; i++) {
		pid_t tid = target->tids.items[i];

		if (!is_of_chosen_process(target, tid))
			add_file(source, xasprintf("/proc/%d/task/%d", tid, tid),
				 (struct feed){ 0 });
	}
	if (source->scope == SCOPE_CGROUP &&
	    !cgroups_list_folders(&target->cgroups, origin->controller, &folders))
		give_up(source, xasprintf("the cgroup is not in the %s hierarchy",
					  origin->controller ? origin->controller : "v2"));
	for (size_t i = 0; i < folders.count; i++) {
		add_cgroup_place(source, folders.items[i]);
		add_file(source, xstrdup(folders.items[i]), (struct feed){ .place = i });
	}
	strings_free(&folders);
}

static char *explain(const struct source *source, int cause)
{
	const char *policy = policy_that_refused_perf(cause);

	if (policy)
		return xasprintf(PERF_FORBIDDEN "%s", policy);
	if (cause == EACCES || cause == EPERM)
		return xstrdup("perf events are not permitted (run as root or with CAP_PERFMON, or "
			       "lower kernel.perf_event_paranoid)");
	if (source->origin->perf_type != PERF_TYPE_SOFTWARE &&
	    (cause == ENOENT || cause == EOPNOTSUPP || cause == EINVAL))
		return xstrdup(core_kinds()->count && !source->places.count
				       ? "this hybrid processor has several kinds of core, and the "
					 "kernel cannot count them for a task on all; try --cgroup"
				       : "no PMU here counts them, as in most virtual machines");
	return xasprintf("perf_event_open failed: %s", strerror(cause));
}

static void add_task(struct places *places, pid_t task, enum perf_reach reach)
{
	VECTOR_ADD(*places,
		   (struct perf_place){ .task = task, .cpu = -1, .cgroup = -1, .reach = reach });
}

/* Tries one event, to learn what this user may count and what this kernel can follow. */
static int try_place(struct perf_place place)
{
	struct perf_group group = { 0 };
	int cause = perf_group_add(&group, place, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 0);

	perf_group_close(&group);
	return cause;
}

static void open_group(struct source *source, struct perf_place place, size_t of_place)
{
	struct feed feed = { .fd = -1, .place = of_place, .cpu = place.cpu };

	place.user_only = source->user_only;
	if (source->scope == SCOPE_MACHINE)
		snprintf(feed.whole.last.device, DEVICE_NAME_SIZE, "cpu%d", place.cpu);
	for (size_t i = 0; i < source->parser.pick_count; i++) {
		const struct counter *counter = source->counters[i];
		int cause = 0;

		if (!source_measures(source, i) || counter->kind == KIND_RATIO)
			continue;
		if (place.user_only && counter->flags & KERNEL_ONLY)
			cause = EACCES;
		else
			cause = perf_group_add(&feed.group, place, source->origin->perf_type,
					       counter->pick.columns, i);
		/* The thread has exited, the CPU is offline, or the cgroup has gone again. */
		if (cause == ESRCH || (cause == ENODEV && place.cpu >= 0) ||
		    (cause == ENOENT && source->pass))
			break;
		if (cause)
			source->absences[i] = explain(source, cause);
	}
	/* A CPU that goes offline ends its events, which only a group that breaks up shows. */
	if (feed.group.count == 1 && place.cpu >= 0)
		perf_group_add(&feed.group, place, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY,
			       NO_PICK);
	if (!feed.group.count)
		perf_group_close(&feed.group);
	else if (source->pass)
		source_add_new_feed(source, feed);
	else
		VECTOR_ADD(source->feeds, feed);
}

static void open_groups(struct source *source, const struct places *places)
{
	for (size_t i = 0; i < places->count; i++)
		open_group(source, places->items[i], 0);
}

static void list_all_threads(const struct target *target, struct pids *tids)
{
	for (size_t i = 0; i < target->pids.count; i++)
		list_threads(target->pids.items[i], tids);
}

static void add_note(struct strings *notes, const char *note)
{
	if (!strings_have(notes, note))
		strings_add(notes, note);
}

/* A thread born meanwhile may or may not have inherited the events, so that takes a fresh start. */
static bool open_tasks_once(struct source *source, const struct target *target,
			    enum perf_reach reach)
{
	struct pids before = { 0 }, after = { 0 };
	struct places places = { 0 };
	bool is_whole = true;

	source_close_feeds(source);
	list_all_threads(target, &before);
	for (size_t i = 0; i < before.count; i++)
		add_task(&places, before.items[i], reach);
	for (size_t i = 0; i < target->tids.count; i++)
		if (!pids_have(&before, target->tids.items[i]))
			add_task(&places, target->tids.items[i], REACH_ONE);
	open_groups(source, &places);
	list_all_threads(target, &after);
	for (size_t i = 0; i < after.count; i++)
		is_whole &= pids_have(&before, after.items[i]);
	free(places.items);
	free(before.items);
	free(after.items);
	return is_whole;
}

static void open_tasks(struct source *source, const struct target *target, struct strings *notes)
{
	struct perf_place own = {
		.cpu = -1, .cgroup = -1, .reach = REACH_THREADS, .user_only = true
	};

	if (target->pids.count && try_place(own) == EINVAL) {
		own.reach = REACH_FAMILY;
		add_note(notes,
			 "this kernel's perf events cannot follow new threads alone, so they "
			 "include the children that the target starts from now on");
	}
	for (int tries = 0; tries < MOST_ATTACH_TRIES; tries++)
		if (open_tasks_once(source, target, own.reach))
			return;
	add_note(notes, "the target kept starting threads while perf events were attached, and "
			"some of those may not be counted");
}

static bool is_counted(const struct source *source, size_t place, int cpu)
{
	for (size_t i = 0; i < source->feeds.count; i++) {
		const struct feed *feed = &source->feeds.items[i];

		if (feed->place == place && feed->cpu == cpu && !feed->has_ended)
			return true;
	}
	return false;
}

/* Opens a group on each CPU that is online and has none. Returns 0, or the folder's errno. */
static int open_cpus(struct source *source, size_t place)
{
	const char *folder = source->places.items[place].folder;
	int fd = folder ? file_open(O_DIRECTORY, "%s", folder) : -1;

	if (folder && fd < 0)
		return errno;
	for (int cpu = 0, count = get_nprocs_conf(); cpu < count; cpu++)
		if (!is_counted(source, place, cpu))
			open_group(source,
				   (struct perf_place){ .task = -1, .cpu = cpu, .cgroup = fd },
				   place);
	if (fd >= 0)
		close(fd);
	return 0;
}

static void open_cgroups(struct source *source, const struct target *target)
{
	struct strings folders = { 0 };

	if (!cgroups_list_folders(&target->cgroups, "perf_event", &folders) &&
	    !cgroups_list_folders(&target->cgroups, NULL, &folders))
		give_up(source, xstrdup("the cgroup is not in the v2 or perf_event hierarchy"));
	for (size_t i = 0; i < folders.count; i++) {
		add_cgroup_place(source, folders.items[i]);

		int cause = open_cpus(source, i);

		if (cause)
			give_up(source,
				xasprintf("cannot open %s: %s", folders.items[i], strerror(cause)));
	}
	strings_free(&folders);
}

static void open_perf(struct source *source, const struct target *target, struct strings *notes)
{
	struct places places = { 0 };

	source->label = xstrdup("perf events");
	if (source->scope & (SCOPE_PROCESS | SCOPE_THREAD | SCOPE_PROGRAM))
		source->user_only =
			try_place((struct perf_place){ .cpu = -1, .cgroup = -1 }) == EACCES;
	if (source->scope == SCOPE_MACHINE) {
		VECTOR_ADD(source->places, (struct source_place){ 0 });
		open_cpus(source, 0);
	} else if (source->scope == SCOPE_PROGRAM) {
		add_task(&places, 0, REACH_PROGRAM);
	} else if (source->scope == SCOPE_CGROUP) {
		open_cgroups(source, target);
	} else {
		open_tasks(source, target, notes);
	}
	open_groups(source, &places);
	free(places.items);
	for (size_t i = 0; i < source->parser.pick_count; i++) {
		const char *of_pair = source->absences[source->absences[0] ? 0 : 1];

		if (source->counters[i]->kind == KIND_RATIO && of_pair && !source->absences[i])
			source->absences[i] = xstrdup(of_pair);
	}
	if (!source->feeds.count)
		give_up(source, xstrdup("perf events found no task or CPU to count"));
}

void feeds_open(struct source *source, const struct target *target, struct strings *notes)
{
	if (source->scope & (SCOPE_PROCESS | SCOPE_THREAD) && !procfs_is_ours())
		give_up(source, xstrdup("/proc is missing, or is that of another pid namespace"));
	else if (source->origin->file)
		open_files(source, target);
	else
		open_perf(source, target, notes);
}

void feeds_attach_again(struct source *source, const struct target *target, struct strings *notes)
{
	if (source->origin->file || !source->feeds.count)
		return;
	open_tasks(source, target, notes);
	source->missed++;
	source->gap =
		"the target ran a set-id program, or ran one from another thread than its main "
		"one; perf events were attached again, and up to one sample is missing";
	if (!source->feeds.count)
		give_up(source, xstrdup("the target has exited"));
}

/* Ended feeds stay until others replace them, so that the source keeps its time. */
static void drop_ended_feeds(struct source *source, size_t place)
{
	size_t kept = 0;

	for (size_t i = 0; i < source->feeds.count; i++)
		if (!source->feeds.items[i].has_ended || source->feeds.items[i].place != place)
			source->feeds.items[kept++] = source->feeds.items[i];
	if (kept)
		source->feeds.count = kept;
}

/* Returns how many feeds of the place are open. */
static int count_open_feeds(const struct source *source, size_t place)
{
	int count = 0;

	for (size_t i = 0; i < source->feeds.count; i++)
		count += source->feeds.items[i].place == place && !source->feeds.items[i].has_ended;
	return count;
}

/* The files of a cgroup that is new count from zero. */
static void open_place_again(struct source *source, size_t place, bool is_new)
{
	if (!source->origin->file) {
		open_cpus(source, place);
	} else {
		int fd = open_file(source, source->places.items[place].folder);
		struct feed feed = { .fd = fd, .place = place, .whole.is_in_sum = true };

		if (fd >= 0 && is_new)
			source_add_new_feed(source, feed);
		else if (fd >= 0)
			VECTOR_ADD(source->feeds, feed);
	}
	if (count_open_feeds(source, place))
		drop_ended_feeds(source, place);
}

/* The files of a removed cgroup fail, but its perf events read as those of an idle one. */
static void follow_cgroup(struct source *source, size_t at)
{
	struct source_place *place = &source->places.items[at];

	if (source->origin->file && count_open_feeds(source, at))
		return;

	ino_t inode = file_inode("%s", place->folder);

	if (inode == place->inode && (!inode || count_open_feeds(source, at)))
		return;
	for (size_t i = 0; i < source->feeds.count; i++)
		if (source->feeds.items[i].place == at)
			feed_end(&source->feeds.items[i]);
	if (inode)
		open_place_again(source, at, inode != place->inode);
	/* A new cgroup's folder appears before its files do. */
	if (inode != place->inode)
		place->inode = count_open_feeds(source, at) ? inode : 0;
	source->missed++;
	source->gap = "the cgroup was removed or made again; it is followed by its path, and up to "
		      "one sample is missing at each change";
}

void feeds_follow_places(struct source *source)
{
	bool checks_cpus = !source->origin->file && source->now_ns >= source->next_check_ns;

	if (checks_cpus)
		source->next_check_ns = source->now_ns + DEVICE_CHECK_NS;
	for (size_t i = 0; source->feeds.count && i < source->places.count; i++) {
		const struct source_place *place = &source->places.items[i];

		if (place->folder)
			follow_cgroup(source, i);

		int before = count_open_feeds(source, i);

		if (!checks_cpus || (place->folder && !place->inode) || before >= get_nprocs())
			continue;
		open_place_again(source, i, false);
		if (count_open_feeds(source, i) > before) {
			source->missed++;
			source->gap =
				"a CPU came online, and perf events miss up to a second of it";
		}
	}
}
