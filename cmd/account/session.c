#include "cmd/account/session.h"

#include <stdlib.h>
#include <string.h>

#include "cmd/account/columns.h"

#define COLLECT_EVERY_NS (10 * NS_PER_MS)

static bool rows_are_actions(const struct account *account)
{
	return account->probe->by & BY_ACTION;
}

int account_configure(struct probe *probe, struct error *error)
{
	struct account *account = probe->state;

	if (!probe->settings->by.count && (probe->lists_events || account->named_files.count))
		probe->by = BY_ACTION;
	account->probe = probe;
	account->with_marks = rows_are_actions(account) || probe->lists_events;
	if (account->named_files.count && !account->with_marks)
		return fail(error, STATUS_USAGE, "--marks needs --by action or --over");
	account->groups.probe = probe;
	actions_init(&account->actions, probe, rows_are_actions(account) ? &account->groups : NULL);
	probe_add_table(probe, &account_files_shape);
	probe_add_table(probe, &account_evictors_shape);
	if (rows_are_actions(account))
		probe_add_table(probe, &account_spread_shape);
	return 0;
}

static void search_later(void *context, const struct record_head *record)
{
	struct account *account = context;
	pid_t pid = (pid_t)record->process.pid;

	if (pid && !pids_have(&account->unsearched, pid))
		VECTOR_ADD(account->unsearched, pid);
}

static void search_now(struct account *account)
{
	for (size_t i = 0; account->with_marks && i < account->unsearched.count; i++) {
		pid_t pid = account->unsearched.items[i], thread = living_thread(pid);

		marked_files_search(&account->files, thread ? thread : pid);
	}
	account->unsearched.count = 0;
	marked_files_resume(&account->files);
}

static void take_reading(void *context, const struct record_head *record)
{
	struct account *account = context;

	if (!rows_are_actions(account))
		thread_usages_take(&account->threads, (const struct thread_record *)record,
				   account->has_begun ? &account->groups : NULL);
}

static void take_work(struct account *account, const struct work_record *record)
{
	struct work_time work = work_time_of(&account->work_names, record);
	struct owner owner = owner_of_work(record);

	if (!rows_are_actions(account) && account->has_begun)
		groups_add_work(&account->groups, &owner, NULL, &work);
	if (record->in_action)
		actions_take_work(&account->actions, record, &work);
}

static void note_drops(struct account *account, uint32_t drops)
{
	if ((int32_t)(drops - account->drops) <= 0)
		return;
	account->drops = drops;
	actions_lose_all(&account->actions);
}

static void probe_loaded_file(struct account *account, const struct record_head *record)
{
	int cause = uprobes_attach_awaited(&account->files.uprobes, record);

	if (cause)
		fail(&account->probe->failure, STATUS_FAILED,
		     "cannot place uprobes on the program's marks: %s", strerror(cause));
}

static void take(void *context, const struct record_head *record)
{
	struct account *account = context;
	struct actions *actions = &account->actions;

	note_drops(account, record->drops);
	switch (record->kind) {
	case RECORD_READING:
	case RECORD_LAST_READING:
	case RECORD_PROCESS_EXIT:
		take_reading(account, record);
		actions_lose_thread(actions, (const struct thread_record *)record);
		if (record->kind == RECORD_PROCESS_EXIT)
			actions_lose_process(actions, record->process.id);
		break;
	case RECORD_EXEC:
		actions_lose_process(actions, record->process.id);
		search_later(account, record);
		break;
	case RECORD_NEW_CODE:
		search_later(account, record);
		break;
	case RECORD_CALLS:
		actions_take_calls(actions, (const struct calls_record *)record);
		break;
	case RECORD_WORK:
		take_work(account, (const struct work_record *)record);
		break;
	case RECORD_RETRANSMIT:
		actions_add_retransmit(actions, record->process.id, record->action);
		break;
	case RECORD_FILE_LOADED:
		probe_loaded_file(account, record);
		break;
	default:
		account->files.uprobes.semaphores.has_seen_marks = true;
		actions_take_mark(actions, (const struct mark_record *)record);
	}
}

static int find_marks(struct account *account, struct error *error)
{
	char **program = account->probe->settings->target.program;

	if (!procfs_is_ours()) {
		fail(error, STATUS_UNSUPPORTED,
		     "finding marks needs the /proc of this pid namespace");
		return error_advise(error, "Mount one, or leave out --by action and --over.");
	}
	/* Later, marks could fill the ring while these are read. */
	kernel_symbols_update(&account->work_names.symbols);
	account->files.uprobes.semaphores.may_wait = program;
	for (size_t i = 0; i < account->named_files.count; i++)
		if (marked_files_add(&account->files, account->named_files.items[i], error))
			return -1;
	if (program)
		marked_files_guess(&account->files, program);
	search_now(account);
	/* One file that refuses is no reason to leave the others unmeasured. */
	if (account->files.failure.status && !account->files.attached) {
		*error = account->files.failure;
		return -1;
	}
	return 0;
}

int account_open(struct probe *probe, struct error *error)
{
	struct account *account = probe->state;

	account->hooks = (struct account_hooks){ .take = take, .context = account };
	probe->tick_ns = COLLECT_EVERY_NS;
	if (account_hooks_open(&account->hooks, probe, &account->files.uprobes, account->with_marks,
			       error) ||
	    account_hooks_scan(&account->hooks, search_later, error))
		return -1;
	return account->with_marks ? find_marks(account, error) : 0;
}

void account_begin(struct probe *probe)
{
	struct account *account = probe->state;

	account_tick(probe);
	account_hooks_scan(&account->hooks, take_reading, &account->failure);
	account->files.uprobes.semaphores.may_wait = false;
	account->has_begun = account->files.is_late = true;
}

void account_tick(struct probe *probe)
{
	struct account *account = probe->state;

	account_hooks_collect(&account->hooks);
	search_now(account);
}

int account_read(struct probe *probe, struct report *report, struct error *error)
{
	struct account *account = probe->state;
	/* Read first: every record from before these drops is then in the ring. */
	uint32_t drops = account_hooks_drops(&account->hooks);

	if (account->failure.status) {
		*error = account->failure;
		return -1;
	}
	/* Before the ring, so that no thread is read again after its last record. */
	if (!rows_are_actions(account) && account_hooks_scan(&account->hooks, take_reading, error))
		return -1;
	account_tick(probe);
	note_drops(account, drops);
	report->lost[LOST_EVENTS_DROPPED] += account->drops - account->drops_reported;
	account->drops_reported = account->drops;
	groups_report(&account->groups, report);
	work_names_report(&account->work_names, report);
	thread_usages_retire(&account->threads);
	if (account_hooks_report(&account->hooks, probe, report, error))
		return -1;
	actions_report(&account->actions, report, loader_epoch_end(probe->loader));
	if (account->with_marks)
		marked_files_report(&account->files, report);
	own_costs_report(&account->files.uprobes.own_costs, report);
	semaphores_report(&account->files.uprobes.semaphores,
			  account_hooks_low_semaphores(&account->hooks), report);
	return 0;
}

void account_close(struct probe *probe)
{
	struct account *account = probe->state;

	/* A process that was stopped at the last moment must go on. */
	if (account->files.uprobes.semaphores.awaited.count) {
		semaphores_stop_waiting(&account->files.uprobes.semaphores);
		account_hooks_collect(&account->hooks);
	}
	marked_files_free(&account->files);
	account_hooks_free(&account->hooks);
	actions_free(&account->actions);
	groups_clear(&account->groups);
	thread_usages_free(&account->threads);
	work_names_free(&account->work_names);
	free(account->unsearched.items);
	strings_free(&account->named_files);
}
