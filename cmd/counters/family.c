#include "cmd/counters/family.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "cmd/counters/catalog.h"
#include "system/family.h"
#include "system/cpu_list.h"
#include "system/file.h"
#include "system/process.h"

#define RING_BYTES (256 << 10) /* about 500 execs */
#define MOST_SUM_TRIES 4

struct family_ring {
	struct perf_event_mmap_page *head;
};

/* The beginning of any record that is asked for, and the time from its end. */
struct change {
	struct perf_event_header header;
	uint32_t pid;
	uint32_t other_id;
	char name[COMM_SIZE]; /* of PERF_RECORD_COMM */
	uint64_t time;
};

struct changes {
	struct change *items;
	size_t count;
	size_t capacity;
};

struct counted_process {
	unsigned int threads;
	bool is_in_exec; /* it has its new name, and has yet to map its program */
	char name[COMM_SIZE];
};

static size_t mapped_size(void)
{
	return (size_t)getpagesize() + RING_BYTES;
}

/* Only an event that is bound to a CPU can be both inherited and mapped. */
static int open_ring(struct family *family, int cpu)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.disabled = true,
		.inherit = true,
		.exclude_kernel = true,
		.exclude_hv = true,
		.mmap = true,
		.comm = true,
		.enable_on_exec = true,
		.task = true,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attributes, 0, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return errno;

	void *head = mmap(NULL, mapped_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	int cause = head == MAP_FAILED ? errno : 0;

	/* The mapping holds the event, so a large machine needs no more descriptors. */
	close(fd);
	if (!cause)
		VECTOR_ADD(family->rings, (struct family_ring){ head });
	return cause;
}

/* Returns false if it has gone, and so has been added to its parent. */
static bool add_process(struct family_totals *totals, pid_t pid)
{
	enum {
		MINOR,
		MAJOR,
		CHILDREN_TICKS,
		PICKS
	};
	static const struct parser parser = {
		.syntax = SYNTAX_TASK,
		.picks = { [MINOR] = { NULL, AT(6) | AT(7) },
			   [MAJOR] = { NULL, AT(8) | AT(9) },
			   [CHILDREN_TICKS] = { NULL, AT(12) | AT(13) } },
		.pick_count = PICKS,
	};
	char text[2048];
	struct record record;
	uint64_t own_ns = process_cpu_ns(pid);
	ssize_t size = file_read(text, sizeof(text), "/proc/%d/stat", pid);

	if (size <= 0 || !procfs_parse(&parser, text, (size_t)size, &record))
		return false;
	totals->cpu_ns += own_ns + record.values[CHILDREN_TICKS] * USER_TICK_NS;
	totals->minor_faults += record.values[MINOR];
	totals->major_faults += record.values[MAJOR];
	return true;
}

static uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

/* Fills `members` with the processes that it adds up. Returns false if one could not be read. */
static bool sum_family(struct family_totals *totals, struct pids *members)
{
	struct rusage waited_for = { 0 };
	bool is_whole = true;

	getrusage(RUSAGE_CHILDREN, &waited_for);
	*totals = (struct family_totals){
		timeval_ns(waited_for.ru_utime) + timeval_ns(waited_for.ru_stime),
		(uint64_t)waited_for.ru_minflt,
		(uint64_t)waited_for.ru_majflt,
	};
	members->count = 0;
	family_list(members);
	for (size_t i = 0; i < members->count; i++)
		is_whole &= add_process(totals, members->items[i]);
	return is_whole;
}

int family_open(struct family *family)
{
	struct pids none = { 0 };
	struct cpu_list online;
	int cause = 0;

	/* A virtual machine can have room for hundreds of CPUs that it never gets. */
	cpu_list_read(&online, "online");
	for (int cpu = 0, count = get_nprocs_conf(); !cause && cpu < count; cpu++)
		if (cpu_list_is_empty(&online) || cpu_list_has(&online, cpu))
			cause = open_ring(family, cpu);
	sum_family(&family->before, &none);
	free(none.items);
	return cause;
}

static void copy_from(const struct family_ring *ring, uint64_t position, void *to, size_t size)
{
	const char *bytes = (const char *)ring->head + getpagesize();

	for (size_t i = 0; i < size; i++)
		((char *)to)[i] = bytes[(position + i) % RING_BYTES];
}

/* Later records stay, because what led to them may be in a ring that has been read already. */
static void take_until(struct family_ring *ring, uint64_t time, struct changes *changes)
{
	uint64_t end = __atomic_load_n(&ring->head->data_head, __ATOMIC_ACQUIRE);
	uint64_t position = ring->head->data_tail;

	/* The kernel tells of a loss only with the next record that fits. */
	if (end - position > RING_BYTES - 2 * PATH_MAX)
		VECTOR_ADD(*changes, (struct change){ .header.type = PERF_RECORD_LOST });
	while (position < end) {
		struct change change;

		copy_from(ring, position, &change, offsetof(struct change, time));
		copy_from(ring, position + change.header.size - sizeof(change.time), &change.time,
			  sizeof(change.time));
		if (change.time > time)
			break;
		VECTOR_ADD(*changes, change);
		position += change.header.size;
	}
	__atomic_store_n(&ring->head->data_tail, position, __ATOMIC_RELEASE);
}

/* Where events end in an exec, perf records an exit between the new name and the first mapping. */
static void apply(struct family *family, const struct change *change)
{
	uint64_t key = hash_word(0, change->pid);
	struct counted_process *process = index_get(&family->counted, key);
	uint32_t type = change->header.type;
	bool is_exec = type == PERF_RECORD_COMM && change->header.misc & PERF_RECORD_MISC_COMM_EXEC;

	if (!process && !is_exec && type != PERF_RECORD_FORK)
		return;
	if (!process) {
		process = xcalloc(1, sizeof(*process));
		index_put(&family->counted, key, process);
	}
	if (is_exec) {
		*process = (struct counted_process){ .threads = 1, .is_in_exec = true };
		memcpy(process->name, change->name, COMM_SIZE - 1);
	}
	process->threads += type == PERF_RECORD_FORK;
	process->is_in_exec &= type != PERF_RECORD_MMAP;
	if (type != PERF_RECORD_EXIT || --process->threads)
		return;
	if (process->is_in_exec) {
		family->has_uncounted = true;
		memcpy(family->uncounted_name, process->name, COMM_SIZE);
	}
	index_remove(&family->counted, key);
	free(process);
}

static int earliest_first(const void *left, const void *right)
{
	return COMPARE(((const struct change *)left)->time, ((const struct change *)right)->time);
}

void family_collect(struct family *family)
{
	struct changes changes = { 0 };
	uint64_t now = monotonic_ns();
	bool is_whole = true;

	for (size_t i = 0; i < family->rings.count; i++)
		take_until(&family->rings.items[i], now, &changes);
	for (size_t i = 0; i < changes.count; i++)
		is_whole &= changes.items[i].header.type != PERF_RECORD_LOST;
	sort_items(changes.items, changes.count, sizeof(struct change), earliest_first);
	for (size_t i = 0; is_whole && i < changes.count; i++)
		apply(family, &changes.items[i]);
	if (!is_whole) {
		family->has_overflowed = true;
		index_free(&family->counted, free);
	}
	free(changes.items);
}

static bool is_uncounted(const struct family *family, pid_t pid)
{
	return !index_get(&family->counted, hash_word(0, (uint64_t)pid)) && living_thread(pid);
}

/* A child's time is rounded down when it is waited for, so a sum can dip. */
static uint64_t advance(uint64_t *before, uint64_t now)
{
	uint64_t growth = now > *before ? now - *before : 0;

	*before += growth;
	return growth;
}

struct family_news family_end_report(struct family *family)
{
	struct family_news news = { 0 };
	struct family_totals now = { 0 };
	struct pids members = { 0 };
	bool can_list = procfs_is_ours();

	for (int tries = 0; can_list && !news.has_totals && tries < MOST_SUM_TRIES; tries++)
		news.has_totals = sum_family(&now, &members);
	news.growth = (struct family_totals){
		advance(&family->before.cpu_ns, now.cpu_ns),
		advance(&family->before.minor_faults, now.minor_faults),
		advance(&family->before.major_faults, now.major_faults),
	};
	/* After the listing, so that the birth of each member that has events is known. */
	family_collect(family);
	news.has_uncounted = family->has_uncounted;
	news.may_be_incomplete =
		family->has_overflowed || (size_t)get_nprocs() > family->rings.count;
	family->has_overflowed = false;
	family->has_uncounted &= !news.has_totals;
	for (size_t i = 0; news.has_uncounted && i < members.count; i++)
		family->has_uncounted |= is_uncounted(family, members.items[i]);
	free(members.items);
	return news;
}

void family_free(struct family *family)
{
	for (size_t i = 0; i < family->rings.count; i++)
		munmap(family->rings.items[i].head, mapped_size());
	free(family->rings.items);
	index_free(&family->counted, free);
}
