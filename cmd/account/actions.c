#include "cmd/account/actions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/account/columns.h"
#include "loader/loader.h"

#define VALUES_PER_ACTION 4
#define MOST_EVENTS 50000 /* in one report, where they take about 100 MiB */
#define MOST_ENDED 4096

struct worker {
	uint64_t thread;
	struct action *action;
	LIST_ENTRY(worker) of_action;
	uint64_t since;
	struct usage usage; /* as it was then */
};

struct named_value {
	char name[MARK_NAME_SIZE];
	uint64_t value;
};

struct action {
	TAILQ_ENTRY(action) in_order;
	LIST_HEAD(, worker) workers;
	struct owner owner; /* the thread that began it */
	uint64_t id;
	uint64_t began;
	uint64_t paused; /* when its last worker left */
	struct cost cost;
	bool has_name;
	char name[MARK_NAME_SIZE];
	VECTOR(struct named_value) values;
};

/* Even an item that the action waits for wakes it first, and finishes afterwards. */
struct ended_action {
	struct owner owner;
	uint64_t id;
	uint64_t began;
	uint64_t ended;
	uint64_t unfinished; /* items */
	struct row *event;   /* NULL if it has none; gone after the next report */
	bool has_name;
	char name[MARK_NAME_SIZE];
};

void actions_init(struct actions *actions, const struct probe *probe, struct groups *groups)
{
	*actions = (struct actions){ .probe = probe, .groups = groups };
	TAILQ_INIT(&actions->open);
}

/* Marks of two threads can enter the ring in the other order than they read the clock. */
static uint64_t elapsed(uint64_t from, uint64_t to)
{
	return to > from ? to - from : 0;
}

static struct action *find(const struct actions *actions, uint64_t process, uint64_t id)
{
	const struct index *by_id = index_get(&actions->processes, process);

	return by_id ? index_get(by_id, id) : NULL;
}

static void remove_worker(struct actions *actions, struct worker *worker)
{
	LIST_REMOVE(worker, of_action);
	index_remove(&actions->workers, worker->thread);
	free(worker);
}

static void forget(struct actions *actions, struct action *action)
{
	uint64_t process = action->owner.process.id;
	struct index *by_id = index_get(&actions->processes, process);

	for (struct worker *worker = LIST_FIRST(&action->workers), *next; worker; worker = next) {
		next = LIST_NEXT(worker, of_action);
		remove_worker(actions, worker);
	}
	index_remove(by_id, action->id);
	if (!by_id->count) {
		index_remove(&actions->processes, process);
		index_free(by_id, NULL);
		free(by_id);
	}
	TAILQ_REMOVE(&actions->open, action, in_order);
	actions->open_count--;
	cost_free(&action->cost);
	free(action->values.items);
	free(action);
}

static void discard(struct actions *actions, struct action *action, enum loss reason)
{
	actions->lost[reason]++;
	forget(actions, action);
}

static void charge(struct worker *worker, const struct thread_record *reading)
{
	/* A timer retransmits whenever it likes, so those come as records of their own. */
	worker->usage.entries[ENTRY_RETRANSMITS] = UINT64_MAX;
	usage_add_growth(&worker->action->cost.usage, &worker->usage, &reading->usage);
	worker->since = reading->head.time;
}

static void charge_calls(struct action *action, const __u64 calls[CALLS_PER_MARK])
{
	for (int i = 0; i < CALLS_PER_MARK && calls[i]; i++)
		cost_add_call(&action->cost, (uint16_t)calls[i], calls[i] >> CALL_KEY_BITS);
}

static void stop_work(struct actions *actions, struct worker *worker)
{
	if (!worker)
		return;
	if (worker->since > worker->action->paused)
		worker->action->paused = worker->since;
	remove_worker(actions, worker);
}

static void end_pause(struct action *action, uint64_t now)
{
	uint64_t pause = LIST_EMPTY(&action->workers) ? elapsed(action->paused, now) : 0;

	action->cost.usage.entries[ENTRY_PAUSED] += pause;
	action->cost.usage.entries[ENTRY_WALL] += pause;
}

static void start_work(struct actions *actions, struct action *action,
		       const struct thread_record *reading)
{
	struct worker *worker = xcalloc(1, sizeof(*worker));

	end_pause(action, reading->head.time);
	worker->thread = reading->thread;
	worker->action = action;
	worker->since = reading->head.time;
	worker->usage = reading->usage;
	LIST_INSERT_HEAD(&action->workers, worker, of_action);
	index_put(&actions->workers, worker->thread, worker);
}

static struct action *begin(struct actions *actions, const struct mark_record *mark)
{
	const struct record_head *head = &mark->reading.head;
	struct action *action = xcalloc(1, sizeof(*action));

	/* The oldest gives way, or actions that never end would keep all others out. */
	if (actions->open_count >= actions->probe->settings->max_rows)
		discard(actions, TAILQ_FIRST(&actions->open), LOST_NO_MEMORY);

	struct index *by_id = index_get(&actions->processes, head->process.id);

	if (!by_id) {
		by_id = xcalloc(1, sizeof(*by_id));
		index_put(&actions->processes, head->process.id, by_id);
	}
	action->owner = owner_of_reading(&mark->reading);
	action->id = head->action;
	action->began = action->paused = head->time;
	action->cost.count = 1;
	action->has_name = mark->has_name;
	if (mark->has_name)
		memcpy(action->name, mark->name, MARK_NAME_SIZE - 1);
	actions->has_unread_name |= !mark->has_name;
	index_put(by_id, action->id, action);
	TAILQ_INSERT_TAIL(&actions->open, action, in_order);
	actions->open_count++;
	return action;
}

static void give_value(struct actions *actions, struct action *action,
		       const struct mark_record *mark)
{
	struct named_value given = { .value = mark->value };

	if (!mark->has_name) {
		actions->has_unread_name = true;
		return;
	}
	memcpy(given.name, mark->name, MARK_NAME_SIZE - 1);
	for (size_t i = 0; i < action->values.count; i++)
		if (strcmp(action->values.items[i].name, given.name) == 0) {
			action->values.items[i] = given;
			return;
		}
	if (action->values.count < VALUES_PER_ACTION)
		VECTOR_ADD(action->values, given);
	else
		actions->lost[LOST_NO_MEMORY]++;
}

static struct row *row_of_action(const struct table *table, const struct action *action)
{
	struct row *row = row_new(table->layout);
	char hex[17];

	snprintf(hex, sizeof(hex), "%016" PRIx64, action->id);
	row_set_owner(row, &action->owner);
	row_set_text(row, COL_ACTION, action->has_name ? action->name : NULL);
	if (action->id <= INT64_MAX)
		row_set(row, COL_ID, action->id);
	row_set_text(row, COL_ID_HEX, hex);
	return row;
}

static const struct layout *events_layout(const struct probe *probe)
{
	size_t i = 0;

	while (strcmp(probe->layouts[i]->name, "events") != 0)
		i++;
	return probe->layouts[i];
}

/* Returns the row, or NULL. */
static struct row *list_event(struct actions *actions, const struct action *action, uint64_t now)
{
	if (!actions->events)
		actions->events = table_new(events_layout(actions->probe));
	if (actions->events->rows.count >= MOST_EVENTS) {
		actions->lost[LOST_EVENTS_DROPPED]++;
		return NULL;
	}

	struct row *row = row_of_action(actions->events, action);
	struct table *values = row_list(row, COL_VALUES);

	row_set(row, COL_TIME, loader_wall_time(actions->probe->loader, now));
	row_set(row, COL_LATENCY, elapsed(action->began, now));
	row_set_cost(row, &action->cost, NULL, actions->probe->unmeasured);
	for (size_t i = 0; i < action->values.count; i++) {
		struct row *item = row_new(values->layout);

		row_set_text(item, GIVEN_NAME, action->values.items[i].name);
		row_set(item, GIVEN_VALUE, action->values.items[i].value);
		table_add(values, item);
	}
	table_append(actions->events, row);
	return row;
}

static void await_work(struct actions *actions, const struct action *action, struct row *event,
		       uint64_t now)
{
	uint64_t queued = action->cost.usage.entries[ENTRY_WORK_ITEMS], finished = 0;

	for (size_t i = 0; i < action->cost.work.count; i++)
		finished += action->cost.work.items[i].count;
	if (finished >= queued)
		return;
	if (!actions->ended)
		actions->ended = xcalloc(MOST_ENDED, sizeof(*actions->ended));

	struct ended_action *ended = &actions->ended[actions->ended_count++ % MOST_ENDED];

	if (ended->unfinished)
		actions->forgotten_until = ended->ended;
	*ended = (struct ended_action){ .owner = action->owner,
					.id = action->id,
					.began = action->began,
					.ended = now,
					.unfinished = queued - finished,
					.event = event,
					.has_name = action->has_name };
	memcpy(ended->name, action->name, MARK_NAME_SIZE);
}

static void end(struct actions *actions, struct action *action, uint64_t now)
{
	uint64_t latency = elapsed(action->began, now);
	struct row *event = NULL;
	struct worker *worker;

	end_pause(action, now);
	/* Another thread's usage is known only up to its last mark: the rest stays unaccounted. */
	LIST_FOREACH(worker, &action->workers, of_action)
	action->cost.usage.entries[ENTRY_WALL] += elapsed(worker->since, now);
	if (actions->groups)
		groups_add_action(actions->groups, &action->owner,
				  action->has_name ? action->name : NULL, &action->cost, latency);
	if (actions->probe->lists_events && latency >= actions->probe->over)
		event = list_event(actions, action, now);
	await_work(actions, action, event, now);
	forget(actions, action);
}

void actions_take_mark(struct actions *actions, const struct mark_record *mark)
{
	const struct thread_record *reading = &mark->reading;
	struct worker *worker = index_get(&actions->workers, reading->thread);
	uint32_t kind = reading->head.kind;

	if (worker) {
		charge(worker, reading);
		charge_calls(worker->action, mark->calls);
	}
	if (kind == MARK_BEGIN || kind == MARK_SWITCH || kind == MARK_PAUSE)
		stop_work(actions, worker);
	if (kind == MARK_PAUSE)
		return;

	struct action *action = find(actions, reading->head.process.id, reading->head.action);

	if (kind == MARK_BEGIN) {
		if (action)
			discard(actions, action, LOST_UNMATCHED);
		start_work(actions, begin(actions, mark), reading);
	} else if (!action) {
		actions->lost[LOST_UNMATCHED]++;
	} else if (kind == MARK_SWITCH) {
		start_work(actions, action, reading);
	} else if (kind == MARK_VALUE) {
		give_value(actions, action, mark);
	} else {
		end(actions, action, reading->head.time);
	}
}

void actions_take_calls(struct actions *actions, const struct calls_record *record)
{
	struct worker *worker = index_get(&actions->workers, record->thread);

	if (worker)
		charge_calls(worker->action, record->calls);
}

void actions_take_work(struct actions *actions, const struct work_record *record,
		       const struct work_time *work)
{
	const struct record_head *head = &record->head;
	struct action *action = find(actions, head->process.id, head->action);

	/* Its id may have been begun again by now. */
	if (action && action->began <= head->time) {
		cost_add_work(&action->cost, work);
		return;
	}
	for (uint64_t n = actions->ended_count; n-- && actions->ended_count - n <= MOST_ENDED;) {
		struct ended_action *ended = &actions->ended[n % MOST_ENDED];

		if (ended->id != head->action || ended->owner.process.id != head->process.id ||
		    head->time < ended->began || head->time > ended->ended)
			continue;
		if (ended->unfinished)
			ended->unfinished--;
		if (actions->groups)
			groups_add_work(actions->groups, &ended->owner,
					ended->has_name ? ended->name : NULL, work);
		if (ended->event && n >= actions->ended_reported)
			row_add_work(ended->event, work);
		return;
	}
	actions->lost[LOST_EVENTS_DROPPED] += head->time <= actions->forgotten_until;
}

void actions_lose_thread(struct actions *actions, const struct thread_record *reading)
{
	struct worker *worker = index_get(&actions->workers, reading->thread);

	if (worker)
		charge(worker, reading);
	stop_work(actions, worker);
}

void actions_lose_process(struct actions *actions, uint64_t process)
{
	if (!index_get(&actions->processes, process))
		return;
	for (struct action *action = TAILQ_FIRST(&actions->open), *next; action; action = next) {
		next = TAILQ_NEXT(action, in_order);
		if (action->owner.process.id == process)
			discard(actions, action, LOST_UNMATCHED);
	}
}

void actions_lose_all(struct actions *actions)
{
	for (struct action *action = TAILQ_FIRST(&actions->open), *next; action; action = next) {
		next = TAILQ_NEXT(action, in_order);
		discard(actions, action, LOST_EVENTS_DROPPED);
	}
}

void actions_add_retransmit(struct actions *actions, uint64_t process, uint64_t id)
{
	struct action *action = find(actions, process, id);

	if (action)
		action->cost.usage.entries[ENTRY_RETRANSMITS]++;
}

static void list_open(const struct actions *actions, struct table *in_flight, uint64_t now)
{
	const struct action *action = TAILQ_FIRST(&actions->open);

	for (; action && in_flight->rows.count < MAX_IN_FLIGHT;
	     action = TAILQ_NEXT(action, in_order)) {
		struct row *row = row_of_action(in_flight, action);

		/* An age of 0 would read as one that was not timed. */
		row_set(row, COL_AGE, now > action->began ? now - action->began : 1);
		row_set(row, COL_FINISHED, false);
		table_append(in_flight, row);
	}
	in_flight->omitted = actions->open_count - in_flight->rows.count;
}

void actions_report(struct actions *actions, struct report *report, uint64_t now)
{
	for (size_t i = 0; actions->events && i < actions->events->rows.count; i++)
		table_append(report->events, actions->events->rows.items[i]);
	if (actions->events)
		actions->events->rows.count = 0;
	actions->ended_reported = actions->ended_count;
	list_open(actions, report->in_flight, now);
	if (actions->lost[LOST_NO_MEMORY])
		report_note(report,
			    "more actions were open than --max-rows, so the oldest were left "
			    "out, or an action had more than four values");
	if (actions->has_unread_name)
		report_note(report, "some names were null or not in memory: such an action has the "
				    "name null, and such a value is left out");
	for (int i = 0; i < LOSS_REASONS; i++)
		report->lost[i] += actions->lost[i];
	memset(actions->lost, 0, sizeof(actions->lost));
	actions->has_unread_name = false;
}

void actions_free(struct actions *actions)
{
	actions_lose_all(actions);
	index_free(&actions->processes, NULL);
	index_free(&actions->workers, NULL);
	table_free(actions->events);
	free(actions->ended);
}
