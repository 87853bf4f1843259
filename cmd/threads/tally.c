#include "cmd/threads/tally.h"

#include "cmd/threads/columns.h"

/* Padded with zeros, so that it can be hashed as two words. */
union name {
	char text[COMM_SIZE];
	uint64_t words[2];
};

static bool is_digit(char letter)
{
	return letter >= '0' && letter <= '9';
}

/* Folding makes one star of each number, as in the name of a kworker. */
static union name name_of(const char *text, bool folds)
{
	union name name = { 0 };
	size_t length = 0;

	for (const char *at = text; *at && length < COMM_SIZE - 1; at++)
		if (!folds || !is_digit(*at))
			name.text[length++] = *at;
		else if (!is_digit(at[1]))
			name.text[length++] = '*';
	return name;
}

static uint64_t hash_if(bool wanted, uint64_t hash, const char *text)
{
	return wanted ? hash_text(hash_word(hash, text != NULL), text ? text : "") : hash;
}

/* Making a row only to find its like would cost more than the kernel's part of a sample. */
static uint64_t hash_keys(const struct thread_snapshot *thread, const union name *name,
			  unsigned int by)
{
	uint64_t hash = by & BY_STATE ? thread->state : 0;

	if (by & (BY_PROCESS | BY_THREAD))
		hash = hash_word(hash_word(hash, thread->started_ns), (uint64_t)thread->pid);
	if (by & BY_THREAD)
		hash = hash_word(hash, (uint64_t)thread->tid);
	if (by & BY_SYSCALL)
		hash = hash_word(hash,
				 (uint64_t)thread->call.abi << 32 | (uint32_t)thread->call.number);
	if (by & BY_WCHAN)
		hash = hash_word(hash, thread->wchan_id);
	if (by & BY_KSTACK)
		hash = hash_word(hash, thread->kstack_id);
	if (by & BY_USTACK)
		hash = hash_word(hash, thread->ustack_id);
	if (by & (BY_PROCESS | BY_THREAD | BY_COMM))
		hash = hash_word(hash_word(hash, name->words[0]), name->words[1]);
	hash = hash_if(by & BY_CGROUP, hash, thread->cgroup);
	hash = hash_if(by & BY_USER, hash, thread->user);
	hash = hash_if(by & BY_EXE, hash, thread->exe);
	hash = hash_if(by & BY_CMDLINE, hash, thread->cmdline);
	return hash_if(by & BY_FILE, hash, thread->file);
}

void tally_add(struct tally *tally, const struct probe *probe, const struct thread_snapshot *thread)
{
	union name name =
		name_of(probe->by & (BY_THREAD | BY_COMM) ? thread->comm : thread->process,
			!(probe->by & BY_THREAD) && probe->by & BY_COMM);
	uint64_t key = hash_keys(thread, &name, probe->by);
	struct row *row = index_get(&tally->shortcuts, key);

	if (row) {
		row->values[THREADS_SAMPLES].number++;
		return;
	}
	if (!tally->rows) {
		tally->rows = table_new(probe->layouts[0]);
		tally->rows->max_rows = probe->settings->max_rows;
	}
	row = probe_new_row(probe);
	row_set_snapshot(row, thread, name.text);
	row_set(row, THREADS_SAMPLES, 1);
	table_merge(tally->rows, row, ACROSS_ROWS);

	/* NULL if it went to the "other" row. A process that keeps renaming has many keys. */
	struct row *kept = table_find(tally->rows, row);

	if (kept && tally->shortcuts.count < 2 * tally->rows->max_rows)
		index_put(&tally->shortcuts, key, kept);
	row_free(row);
}

static void set_average(struct row *row, uint64_t passes, uint64_t duration_ns)
{
	uint64_t samples = row_number(row, THREADS_SAMPLES);

	row_set_real(row, THREADS_AVERAGE, (double)samples / (double)passes);
	row_set(row, THREADS_TIME, passes ? samples * (duration_ns / passes) : 0);
}

void tally_report(struct tally *tally, struct report *report)
{
	for (size_t i = 0; tally->rows && i < tally->rows->rows.count; i++) {
		set_average(tally->rows->rows.items[i], tally->passes, report->duration_ns);
		report_add_row(report, tally->rows->rows.items[i], false);
	}
	set_average(report->total, tally->passes, report->duration_ns);
	if (tally->rows)
		tally->rows->rows.count = 0;
	tally_free(tally);
}

void tally_free(struct tally *tally)
{
	table_free(tally->rows);
	index_free(&tally->shortcuts, NULL);
	*tally = (struct tally){ 0 };
}
