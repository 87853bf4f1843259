#include "abi.h"
#include "path_abi.h"
#include "syscall_abi.h"

#define BY_MOUNT BY_OWN
#define BY_OP (BY_OWN << 1)
#define BY_FILE (BY_OWN << 2)

enum op {
	OP_READ,
	OP_WRITE,
	OP_OPEN,
	OP_FSYNC,
	OPS,
};

/* A path that there was no room to save. Ids are odd, and 0 stands for none. */
#define FILE_NOT_SAVED 2

struct row_key {
	__u64 mount;
	__u64 file;
	__u64 op;
};

enum {
	SERIES_LATENCY,
};

enum {
	COUNTER_UNTIMED,
	COUNTER_BYTES,
	COUNTER_ERRORS,
};

enum {
	VALUE_LATENCY_NS,
	VALUE_BYTES,
	VALUE_ERRNO,
};

enum form_kind {
	FORM_IGNORED,
	FORM_DESCRIPTORS,
	FORM_OPEN,
	FORM_AIO,
};

/* Where a system call has its files. Arguments count from 1, and 0 is none. */
struct call_form {
	__u8 kind;
	__u8 op;
	__u8 first;  /* the descriptor for `op`; of an open, the path */
	__u8 second; /* the descriptor that a copy writes to; of an open, the folder */
};

enum {
	ASYNC_IO_URING,
	ASYNC_AIO,
	ASYNC_KINDS,
};

#include "probe.h"
#include "mount.h"
#include "saved_arguments.h"

#define AT_FDCWD (-100)

struct filename {
	const char *name;
} KERNEL_TYPE;

struct nameidata {
	struct path path;
	struct filename *name;
} KERNEL_TYPE;

struct task_struct___fslat {
	struct nameidata *nameidata;
} KERNEL_TYPE;

const volatile __u32 forms[ABI_COUNT * SYSCALL_NUMBERS]; /* each a struct call_form */

/* Counted by epoch, like the rows. */
__u64 submissions[2][ASYNC_KINDS];

struct task_state {
	__u64 since;            /* 0 if it was not timed */
	struct place places[2]; /* found at entry: another thread may close the descriptors */
	__u64 described;        /* the mount last described, with its epoch: saves a lookup */
	int number;
	__u8 in_call;
	__u8 seen;
	/* The scan alone writes this: when it first found the task in a call. Void once `seen`. */
	__u64 early_since;
};

#include "task_state.h"

static __always_inline struct call_form form_of(struct syscall_id call)
{
	__u64 index = (__u64)call.abi * SYSCALL_NUMBERS + (__u32)call.number;
	union {
		__u32 word;
		struct call_form form;
	} entry = { 0 };

	barrier_var(index);
	if ((__u32)call.number < SYSCALL_NUMBERS && index < ABI_COUNT * SYSCALL_NUMBERS)
		entry.word = forms[index];
	return entry.form;
}

/* For a call whose entry was not seen, and so without hurry. */
static __always_inline void places_find_late(struct place places[2], struct task_struct *task,
					     struct pt_regs *regs, __u32 abi, struct call_form form)
{
	place_find(&places[0], task, form.first ? saved_argument(regs, abi, form.first - 1) : -1);
	place_find(&places[1], task, form.second ? saved_argument(regs, abi, form.second - 1) : -1);
}

static __always_inline void row_of_key(struct row *row, const struct window *window,
				       struct task_struct *task, const struct row_key *whole)
{
	struct row_key key = {
		.mount = config.by & (BY_MOUNT | BY_FILE) ? whole->mount : 0,
		.file = config.by & BY_FILE ? whole->file : 0,
		.op = config.by & BY_OP ? whole->op : 0,
	};

	row_of_task(row, window, task, &key);
	if (key.file == FILE_NOT_SAVED)
		row->id = ROW_OTHER;
}

static __always_inline __u64 or_not_saved(__u64 id)
{
	return id ? id : FILE_NOT_SAVED;
}

static __always_inline __u64 file_of_place(const struct place *place, __u32 epoch, __u32 user)
{
	return or_not_saved(
		path_remember(epoch, user, place->mount_id, place->mount, place->dentry));
}

static __always_inline void count_submissions(__u32 epoch, __u32 kind, __u64 count)
{
	__sync_fetch_and_add(&submissions[bounded(epoch, 2)][kind], count);
}

SEC("tp_btf/sys_enter")
int on_enter(__u64 *ctx)
{
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	struct task_struct *task = current_task();
	struct syscall_id call = syscall_id_of(task, (int)ctx[1]);
	struct call_form form = form_of(call);

	if (form.kind == FORM_IGNORED || form.kind == FORM_AIO || window_has_closed() ||
	    !task_is_wanted(task))
		return 0;

	struct task_state *state = task_state_make(task);

	if (!state) {
		lose(LOST_NO_MEMORY); /* its latency: the exit still counts the call */
		return 0;
	}
	ONCE(state->in_call) = 0;
	state->seen = 1;
	state->places[0].mount_id = 0;
	state->places[1].mount_id = 0;
	if (form.kind == FORM_DESCRIPTORS) {
		if (form.first)
			place_find(&state->places[0], task,
				   regs_argument(regs, call.abi, form.first - 1));
		if (form.second)
			place_find(&state->places[1], task,
				   regs_argument(regs, call.abi, form.second - 1));
	}
	state->number = (int)ctx[1];
	state->since =
		form.kind == FORM_OPEN || state->places[0].mount_id | state->places[1].mount_id
			? bpf_ktime_get_ns()
			: 0;
	barrier();
	ONCE(state->in_call) = 1;
	return 0;
}

/* One operation, as it ends. */
struct ending {
	struct window window;
	struct row_key key;
	__u64 latency; /* 0 if its start was not seen */
	__u64 early_age;
	long result;
};

static __always_inline bool needs_path(const struct ending *ending)
{
	return config.by & BY_FILE || ending->early_age ||
	       (ending->latency && is_over(ending->latency));
}

/*
 * A failed open has no mount to choose by, so it goes by where its path begins. The path is read
 * now and not at entry, because the kernel has since faulted it in. Returns false if unwanted.
 */
static __always_inline bool name_failed_open(struct ending *ending, struct task_struct *task,
					     struct pt_regs *regs, __u32 abi, struct call_form form)
{
	if (!mounts_are_chosen() && !needs_path(ending))
		return true;

	__u64 given = form.first ? saved_argument(regs, abi, form.first - 1) : 0;
	struct path_scratch *path = path_copy(PATH_USER_HOOK, (void *)given, IN_USER_MEMORY);

	if (mounts_are_chosen() && path && path->text[0] == '/') {
		if (!path_is_under_wanted_mount(path))
			return false;
	} else if (mounts_are_chosen()) {
		int folder =
			form.second ? (int)saved_argument(regs, abi, form.second - 1) : AT_FDCWD;
		struct file *file = task_file(task, folder);
		struct task_struct___path *own = (void *)task;
		struct vfsmount *start = folder == AT_FDCWD ? BPF_CORE_READ(own, fs, pwd.mnt)
							    : BPF_CORE_READ(file, f_path.mnt);

		if (!mount_is_wanted((__u64)mount_of(start)))
			return false;
	}
	if (path && needs_path(ending))
		ending->key.file =
			or_not_saved(path_remember_copy(ending->window.epoch, PATH_USER_HOOK));
	return true;
}

static __always_inline void name_place(struct ending *ending, struct task_state *state,
				       const struct place *place)
{
	__u32 epoch = ending->window.epoch;
	__u64 described = epoch_key(epoch, place->mount_id);

	if (state->described != described &&
	    mount_remember(epoch, PATH_USER_HOOK, place->mount_id, place->mount))
		state->described = described;
	ending->key.mount = place->mount_id;
	ending->key.file = needs_path(ending) ? file_of_place(place, epoch, PATH_USER_HOOK) : 0;
}

static __always_inline void record(const struct ending *ending, struct task_struct *task)
{
	__u32 error = is_error(ending->result) ? -ending->result : 0;
	__u64 bytes = !error && ending->key.op <= OP_WRITE ? ending->result : 0;
	struct row row;

	row_of_key(&row, &ending->window, task, &ending->key);
	if (ending->latency)
		row_measure(&row, SERIES_LATENCY, ending->latency, ONE_WRITER);
	else
		row_count(&row, COUNTER_UNTIMED, 1);
	if (bytes | error)
		row_count(&row, error ? COUNTER_ERRORS : COUNTER_BYTES, error ? 1 : bytes);
	if (ending->early_age)
		event_submit(finished_reserve(&ending->window, task, &ending->key,
					      ending->early_age, 0));
	if (ending->latency && is_over(ending->latency)) {
		struct event *event =
			event_reserve(&ending->window, task, &ending->key, ending->latency);

		if (event) {
			event->head.values[VALUE_BYTES] = bytes;
			event->head.values[VALUE_ERRNO] = error;
		}
		event_submit(event);
	}
}

/* What on_exit() hands to the global functions, which cannot take pointers before Linux 5.12. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct ending);
} endings SEC(".maps");

static __always_inline struct ending *this_ending(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&endings, &only);
}

/* Global, so that it is verified once and not for every way to it. */
__noinline int record_ending(void)
{
	struct ending *ending = this_ending();

	if (ending)
		record(ending, current_task());
	return 0;
}

/* The call began before the hooks, was refused by seccomp, or had its entry skipped. */
__noinline int reconstruct_entry(__u64 regs, __u32 abi, int number)
{
	struct task_struct *task = current_task();
	struct call_form form = form_of((struct syscall_id){ number, abi });
	struct task_state *state = task_is_wanted(task) ? task_state_make(task) : NULL;

	if (!state)
		return false;
	state->since = 0;
	if (form.kind == FORM_OPEN)
		form.first = form.second = 0;
	places_find_late(state->places, task, (struct pt_regs *)regs, abi, form);
	return true;
}

__noinline int end_failed_open(__u64 regs, __u32 abi, int number)
{
	struct ending *ending = this_ending();

	if (ending && name_failed_open(ending, current_task(), (struct pt_regs *)regs, abi,
				       form_of((struct syscall_id){ number, abi })))
		record_ending();
	return 0;
}

SEC("tp_btf/sys_exit")
int on_exit(__u64 *ctx)
{
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	long result = (long)ctx[1];
	struct task_struct *task = current_task();
	int number = regs_number(regs, true);
	struct syscall_id call = syscall_id_of(task, number);
	struct call_form form = form_of(call);

	if (form.kind == FORM_IGNORED)
		return 0;

	struct task_state *state = task_state_find(task);
	bool entered = state && state->in_call && state->number == number;

	/* Pipes and sockets leave here. */
	if (entered && !state->since) {
		state->in_call = 0;
		return 0;
	}

	WINDOW(window);
	__u64 now = bpf_ktime_get_ns();

	if (window.epoch == EPOCH_AFTER)
		return 0;
	if (form.kind == FORM_AIO) {
		if (result > 0 && window_is_open(&window) && task_is_wanted(task))
			count_submissions(window.epoch, ASYNC_AIO, result);
		return 0;
	}
	if (__builtin_expect(!entered, 0)) {
		if (!reconstruct_entry(address_of(regs), call.abi, call.number))
			return 0;
		state = task_state_find(task);
	}

	struct ending *ending = this_ending();

	if (!state || !ending)
		return 0;
	ending->window = (struct window){ .epoch = window.epoch, .cpu = window.cpu };
	ending->key = (struct row_key){ .op = form.op };
	ending->latency = state->since ? (now > state->since ? now - state->since : 1) : 0;
	ending->early_age = !state->seen && state->early_since ? now - state->early_since : 0;
	ending->result = result;
	state->in_call = 0;
	state->seen = 1;
	if (window.epoch == EPOCH_BEFORE)
		return 0;
	if (form.kind == FORM_OPEN) {
		if (is_error(result)) {
			end_failed_open(address_of(regs), call.abi, call.number);
			return 0;
		}
		place_find(&state->places[0], task, result);
	}
	if (state->places[0].mount_id) {
		name_place(ending, state, &state->places[0]);
		record_ending();
	}
	if (state->places[1].mount_id) {
		ending->key.op = OP_WRITE;
		name_place(ending, state, &state->places[1]);
		record_ending();
	}
	return 0;
}

/* A hook, and not io_uring_enter: a ring that the kernel polls needs no system call. */
static __always_inline int count_io_uring(void)
{
	WINDOW(window);

	if (window_is_open(&window) && task_is_wanted(current_task()))
		count_submissions(window.epoch, ASYNC_IO_URING, 1);
	return 0;
}

SEC("tp_btf/io_uring_submit_req")
int on_io_uring_req(__u64 *ctx)
{
	return count_io_uring();
}

/* Its name before 6.4. */
SEC("tp_btf/io_uring_submit_sqe")
int on_io_uring_sqe(__u64 *ctx)
{
	return count_io_uring();
}

/* The kernel's copy of the path that an open is looking up, and how far the lookup has got. */
__noinline __u64 pending_open_file(__u64 lookup_address)
{
	struct nameidata *lookup = (struct nameidata *)lookup_address;

	if (!path_copy(PATH_USER_SCAN, BPF_CORE_READ(lookup, name, name), IN_KERNEL_MEMORY))
		return 0;
	return or_not_saved(path_remember_copy(gate.scan_epoch, PATH_USER_SCAN));
}

static __always_inline bool key_of_pending_open(struct row_key *key, struct task_struct *task)
{
	struct nameidata *lookup = BPF_CORE_READ((struct task_struct___fslat *)task, nameidata);

	if (!mount_is_wanted((__u64)mount_of(BPF_CORE_READ(lookup, path.mnt))))
		return false;
	key->file = pending_open_file((__u64)lookup);
	return true;
}

static __always_inline bool key_of_pending(struct row_key *key, const struct place *place)
{
	if (!place->mount_id)
		return false;
	mount_remember(gate.scan_epoch, PATH_USER_SCAN, place->mount_id, place->mount);
	key->mount = place->mount_id;
	key->file = file_of_place(place, gate.scan_epoch, PATH_USER_SCAN);
	return true;
}

/* A task's operations in flight: two for a copy. Kept here, because the stack is small. */
static struct {
	struct place places[2];
	struct row_key keys[2];
	struct event event;
	bool listed[2];
} pending;

static __noinline bool list_pending(struct bpf_iter__task *ctx, struct task_struct *task,
				    const struct row_key *key, __u64 since)
{
	struct window window = window_of_scan();

	event_fill(&pending.event, &window, task, key, gate.scan_time - since, 0);
	return in_flight_write(ctx, task, &pending.event);
}

static __noinline void count_pending(struct task_struct *task, const struct row_key *key)
{
	struct window window = window_of_scan();
	struct row row;

	row_of_key(&row, &window, task, key);
	row_count(&row, COUNTER_UNTIMED, 1);
}

static __always_inline void scan_opening(struct task_struct *task, struct pt_regs *regs)
{
	/* These carry a copy of another task's registers, or are past their last call. */
	if (task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING) || !regs_are_in_call(regs, task))
		return;

	struct task_state *state = task_state_make(task);

	if (state)
		state->early_since = gate.scan_time; /* the hooks saw any call begun since */
	else
		lose(LOST_NO_MEMORY);
}

SEC("iter/task")
int scan(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	if (gate.scan_kind == SCAN_OPENING)
		path_learn_root(task);

	struct pt_regs *regs = task_regs(task);
	int number = regs_number(regs, false);
	struct syscall_id call = syscall_id_of(task, number);
	struct call_form form = form_of(call);
	struct task_state *state = task_state_find(task);
	/* A sleeper in another call had this one's exit skipped, and is not hung in it. */
	bool entered = state && ONCE(state->in_call) && state->number == number;

	if (form.kind == FORM_IGNORED || form.kind == FORM_AIO || !task_is_wanted(task))
		return 0;
	if (gate.scan_kind == SCAN_OPENING) {
		scan_opening(task, regs);
		return 0;
	}
	if (!state || (!entered && state->seen))
		return 0;

	__u64 since = entered ? ONCE(state->since) : state->early_since;

	if (!since || since >= gate.scan_time)
		return 0;
	pending.keys[0] = (struct row_key){ .op = form.op };
	pending.keys[1] = (struct row_key){ .op = OP_WRITE };
	if (form.kind == FORM_OPEN) {
		pending.listed[0] = key_of_pending_open(&pending.keys[0], task);
		pending.listed[1] = false;
	} else {
		if (entered)
			__builtin_memcpy(pending.places, state->places, sizeof(pending.places));
		else
			places_find_late(pending.places, task, regs, call.abi, form);
		pending.listed[0] = key_of_pending(&pending.keys[0], &pending.places[0]);
		pending.listed[1] = key_of_pending(&pending.keys[1], &pending.places[1]);
	}
	barrier();
	for (int i = 0; i < 2; i++)
		if (pending.listed[i] && !list_pending(ctx, task, &pending.keys[i], since))
			return 0;
	for (int i = 0; i < 2 && entered && gate.scan_kind == SCAN_FINAL; i++)
		if (pending.listed[i])
			count_pending(task, &pending.keys[i]);
	return 0;
}
