#include "cmd/threads/iterator.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "loader/btf_query.h"
#include "loader/loader.h"
#include "symbols/kernel_symbols.h"
#include "threads/threads.skel.h"
#include "system/syscall_table.h"
#include "loader/file_name.h"
#include "cmd/threads/user_stacks.h"
#include "cmd/threads/waits.h"

#define MOST_CGROUPS 8192
#define MOST_STACKS 16384
#define MOST_USER_CAPTURES (4 * (size_t)WAIT_SLOTS)

/* Modules are loaded, and cgroups renamed, while a recorder runs. */
#define NAMES_LAST_NS (60 * NS_PER_S)

struct kernel_stack_text {
	char *wchan;
	char *text;
	uint64_t wchan_id;
	uint64_t text_id;
};

struct iterator {
	struct probe *probe;
	const struct sample_request *request;
	struct thread_query *query;
	struct bpf_link *link;
	struct bytes bytes;
	struct kernel_symbols symbols;
	struct index stacks; /* by a hash of their addresses */
	struct index cgroups;
	struct user_stacks
		*user_stacks; /* NULL unless they are wanted, and the kernel can read them */
	uint64_t names_read_at;
	bool displaced_one;
};

static void free_stack(void *value)
{
	struct kernel_stack_text *stack = value;

	free(stack->wchan);
	free(stack->text);
	free(stack);
}

static void forget_names(struct iterator *iterator)
{
	if (iterator->stacks.count)
		memset(iterator->query->waits, 0, sizeof(iterator->query->waits));
	index_free(&iterator->stacks, free_stack);
	index_free(&iterator->cgroups, free);
	if (iterator->user_stacks)
		user_stacks_forget(iterator->user_stacks, iterator->query->user_stack_epoch++);
	if (iterator->request->details & (BY_WCHAN | BY_KSTACK))
		kernel_symbols_update(&iterator->symbols);
	iterator->query->with_filesystem_sleeps =
		iterator->request->with_filesystem_sleeps && !iterator->symbols.why_none;
	iterator->names_read_at = monotonic_ns();
}

static void collect_user_stacks(void *context)
{
	struct iterator *iterator = context;

	call_stacks_collect(&iterator->user_stacks->captures, loader_now(iterator->probe->loader),
			    false);
}

/* Takes all the records before it looks at any, so that they are of nearly one moment. */
static int read_records(struct iterator *iterator, struct error *error)
{
	iterator->bytes.count = 0;
	if (!iterator->user_stacks)
		return iterator_read_all(iterator->link, &iterator->bytes, error);
	return iterator_read_pieces(
		iterator->link, &iterator->bytes,
		(struct iterator_pause){ USER_STACKS_PER_READ * sizeof(struct thread_record),
					 collect_user_stacks, iterator },
		error);
}

/* Returns the program to run. */
static struct bpf_program *choose_program(struct iterator *iterator, struct threads_bpf *skel)
{
	bool reads_user_stacks =
		iterator->request->details & BY_USTACK && btf_can_read_other_tasks();
	struct bpf_program *program =
		reads_user_stacks ? skel->progs.sample_with_user_stack : skel->progs.sample_thread;

	bpf_program__set_autoload(skel->progs.sample_thread, !reads_user_stacks);
	bpf_program__set_autoload(skel->progs.sample_with_user_stack, reads_user_stacks);
	bpf_program__set_autoattach(program, false);
	if (!reads_user_stacks) {
		call_stacks_leave_out(skel->obj);
		return program;
	}
	call_stacks_configure(skel->obj, USER_STACK_RING_BYTES);
	bpf_map__set_max_entries(skel->maps.known_user_stacks, WAIT_SLOTS);
	iterator->user_stacks = xcalloc(1, sizeof(*iterator->user_stacks));
	return program;
}

static int load(struct iterator *iterator, struct error *error)
{
	static const struct loader_plan plan = { .key_size = sizeof(struct row_key),
						 .cells_per_row = 1 };
	struct threads_bpf *skel = threads_bpf__open_opts(loader_open_options());

	if (!skel)
		return loader_fail_to_open(error);
	/* Each sample reads the names afresh. */
	bpf_program__set_autoattach(skel->progs.note_rename, false);

	struct bpf_program *program = choose_program(iterator, skel);

	if (iterator->request->details & BY_CGROUP)
		bpf_map__set_max_entries(skel->maps.cgroups, MOST_CGROUPS);
	if (loader_load(iterator->probe, skel, skel->skeleton, &plan, error) ||
	    (iterator->user_stacks && user_stacks_open(iterator->user_stacks, skel->obj, error)))
		return -1;
	iterator->query = &skel->bss->query;
	iterator->link = bpf_program__attach(program);
	if (!iterator->link)
		return fail_in_kernel(error, "attach a task iterator", -errno);
	/* A pass that asks for nothing, in which it learns where rztool's own root is. */
	return read_records(iterator, error);
}

struct iterator *iterator_open(struct probe *probe, const struct sample_request *request,
			       struct error *error)
{
	struct iterator *iterator = xcalloc(1, sizeof(*iterator));

	iterator->probe = probe;
	iterator->request = request;
	if (load(iterator, error)) {
		iterator_free(iterator);
		return NULL;
	}

	struct thread_query *query = iterator->query;

	query->details = request->details;
	/* The one that rztool displaced looks runnable. */
	query->states =
		request->states |
		(request->states & state_bit(STATE_RUNNING) ? state_bit(STATE_RUNNABLE) : 0);
	for (uint32_t slot = 0; request->details & BY_FILE && slot < SYSCALL_SLOTS; slot++)
		query->takes_descriptor[slot] =
			syscall_info(syscall_in_slot(slot)).flags & SYSCALL_TAKES_FD;
	forget_names(iterator);
	return iterator;
}

static struct kernel_stack_text *name_stack(const struct kernel_symbols *symbols,
					    const __u64 *frames, size_t count)
{
	struct kernel_stack_text *stack = xcalloc(1, sizeof(*stack));

	stack->wchan = kernel_frames_text(symbols, frames, 1, false);
	stack->text = kernel_frames_text(symbols, frames, count, count == STACK_FRAMES);
	stack->wchan_id = stack->wchan ? hash_text(0, stack->wchan) : 0;
	stack->text_id = stack->text ? hash_text(0, stack->text) : 0;
	return stack;
}

/* NULL if it has none. */
static const struct kernel_stack_text *
stack_of(struct iterator *iterator, const struct thread_record *record, const __u64 *frames)
{
	uint64_t id = record->stack;

	if (!record->frame_count)
		return id ? index_get(&iterator->stacks, id) : NULL;
	for (size_t i = 0; i < record->frame_count; i++)
		id = hash_word(id, frames[i]);
	id |= 1;
	if (!index_get(&iterator->stacks, id))
		index_put(&iterator->stacks, id,
			  name_stack(&iterator->symbols, frames, record->frame_count));

	const struct kernel_stack_text *stack = index_get(&iterator->stacks, id);

	iterator->query->waits[record->slot] =
		(struct known_wait){ record->wait, id, record->call,
				     waits_for_filesystem(stack->wchan, record->call) };
	return stack;
}

static const char *cgroup_of(struct iterator *iterator, uint64_t id)
{
	if (!index_get(&iterator->cgroups, id))
		index_put(&iterator->cgroups, id,
			  xstrdup(loader_cgroup_path(iterator->probe->loader, id)));
	return index_get(&iterator->cgroups, id);
}

static void set_user_stack(struct iterator *iterator, struct thread_snapshot *thread,
			   uint64_t capture)
{
	const struct user_stack *stack = user_stacks_find(iterator->user_stacks, capture);

	thread->ustack = stack ? stack->text : NULL;
	thread->ustack_id = stack ? stack->id : 0;
}

static void visit_record(struct iterator *iterator, struct thread_record *record)
{
	const struct sample_request *request = iterator->request;
	const __u64 *frames = (const __u64 *)(record + 1);
	char *file = record->file_size
			     ? file_name((const struct file_record *)(frames + record->frame_count))
			     : NULL;
	const struct kernel_stack_text *stack = stack_of(iterator, record, frames);
	struct thread_snapshot thread = {
		.pid = (pid_t)record->process.pid,
		.tid = (pid_t)record->process.tid,
		.started_ns = record->process.started_ns,
		.process = record->process.comm,
		.comm = record->comm,
		.state = record->state,
		.wait = record->wait,
		.age_ns = record->age_ns,
		.has_uid = request->details & BY_USER,
		.uid = record->uid,
		.call = record->call,
		.cgroup = record->cgroup ? cgroup_of(iterator, record->cgroup) : NULL,
		.file = file,
	};

	record->comm[COMM_SIZE - 1] = record->process.comm[COMM_SIZE - 1] = '\0';
	if (record->was_displaced && !iterator->displaced_one) {
		iterator->displaced_one = true;
		thread.state = STATE_RUNNING;
	} else if (stack) {
		thread.wchan = thread.state == STATE_RUNNABLE ? NULL : stack->wchan;
		thread.wchan_id = thread.wchan ? stack->wchan_id : 0;
		thread.is_in_filesystem = waits_for_filesystem(thread.wchan, thread.call);
		thread.kstack = stack->text;
		thread.kstack_id = stack->text_id;
	}
	if (record->user_stack && thread.state != STATE_RUNNING && request_wants(request, &thread))
		set_user_stack(iterator, &thread, record->user_stack);
	request->visit(request->context, &thread);
	free(file);
}

/* NULL after the last. */
static struct thread_record *next_record(const struct iterator *iterator, size_t *offset)
{
	if (*offset + sizeof(struct thread_record) > iterator->bytes.count)
		return NULL;

	struct thread_record *record = (struct thread_record *)(iterator->bytes.items + *offset);

	*offset += sizeof(*record) + record->frame_count * sizeof(__u64) + record->file_size;
	return *offset <= iterator->bytes.count ? record : NULL;
}

static bool has_new_cgroup(const struct iterator *iterator)
{
	size_t offset = 0;

	for (const struct thread_record *record; (record = next_record(iterator, &offset));)
		if (!index_get(&iterator->cgroups, record->cgroup))
			return true;
	return false;
}

static int finish_user_stacks(struct iterator *iterator, struct error *error)
{
	struct call_stacks *captures = &iterator->user_stacks->captures;

	/* The threads of an interpreter that was found just now lack their Python frames. */
	if (captures->caches.has_found_python && read_records(iterator, error))
		return -1;
	captures->caches.has_found_python = false;
	call_stacks_collect(captures, loader_now(iterator->probe->loader), true);
	return 0;
}

int iterator_sample(struct iterator *iterator, struct error *error)
{
	size_t offset = 0;

	if (iterator->stacks.count > MOST_STACKS ||
	    (iterator->user_stacks &&
	     iterator->user_stacks->by_capture.count > MOST_USER_CAPTURES) ||
	    monotonic_ns() - iterator->names_read_at > NAMES_LAST_NS)
		forget_names(iterator);
	if (read_records(iterator, error) ||
	    (iterator->user_stacks && finish_user_stacks(iterator, error)))
		return -1;
	if (iterator->request->details & BY_CGROUP && has_new_cgroup(iterator) &&
	    loader_read_names(iterator->probe->loader, error))
		return -1;
	iterator->displaced_one = false;
	for (struct thread_record *record; (record = next_record(iterator, &offset));)
		visit_record(iterator, record);
	return 0;
}

void iterator_report(struct iterator *iterator, struct report *report)
{
	struct loader *loader = iterator->probe->loader;

	loader_read_losses(loader, report);
	if (iterator->symbols.why_none)
		report_note(report, "wchan and kstack are null: %s", iterator->symbols.why_none);
	if (iterator->user_stacks)
		gaps_explain(&iterator->user_stacks->gaps, &iterator->user_stacks->captures,
			     report);
	else if (iterator->request->details & BY_USTACK)
		report_note(report, "ustack is null: it needs Linux 5.18; `rztool profile "
				    "--off-cpu` has the stacks of waits that begin while it runs");
	if (loader_scan_is_partial(loader))
		report_note(report, "only the threads of this pid namespace are sampled");
}

void iterator_free(struct iterator *iterator)
{
	if (!iterator)
		return;
	bpf_link__destroy(iterator->link);
	if (iterator->user_stacks)
		user_stacks_close(iterator->user_stacks);
	free(iterator->user_stacks);
	index_free(&iterator->stacks, free_stack);
	index_free(&iterator->cgroups, free);
	kernel_symbols_free(&iterator->symbols);
	free(iterator->bytes.items);
	free(iterator);
}
