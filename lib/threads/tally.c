#include "threads/tally.h"

#include <ctype.h>
#include <string.h>

#include "threads/columns.h"

/* "kworker/12:1" becomes "kworker/", a star, a colon and a star. */
static const char *fold_numbers(char folded[COMM_SIZE], const char *name)
{
	size_t length = 0;

	for (const char *at = name; *at && length < COMM_SIZE - 1; at++)
		if (!isdigit((unsigned char)*at))
			folded[length++] = *at;
		else if (!isdigit((unsigned char)at[1]))
			folded[length++] = '*';
	folded[length] = '\0';
	return folded;
}

static uint64_t hash_if(bool wanted, uint64_t hash, const char *text)
{
	return wanted ? hash_text(hash_word(hash, text != NULL), text ? text : "") : hash;
}

/* Making a row only to find its like would cost more than the kernel's part of a sample. */
static uint64_t hash_keys(const struct sighting *thread, const char *comm, unsigned int by)
{
	uint64_t hash = by & BY_STATE ? thread->state : 0;

	if (by & (BY_PROCESS | BY_THREAD))
		hash = hash_word(hash_word(hash, thread->started_ns), (uint64_t)thread->pid);
	if (by & BY_THREAD)
		hash = hash_word(hash, (uint64_t)thread->tid);
	if (by & BY_SYSCALL)
		hash = hash_word(hash,
				 (uint64_t)thread->call.abi << 32 | (uint32_t)thread->call.number);
	if (by & BY_KSTACK)
		hash = hash_word(hash, thread->kstack_id);
	hash = hash_if(by & (BY_PROCESS | BY_THREAD | BY_COMM), hash, comm);
	hash = hash_if(by & BY_CGROUP, hash, thread->cgroup);
	hash = hash_if(by & BY_USER, hash, thread->user);
	hash = hash_if(by & BY_EXE, hash, thread->exe);
	hash = hash_if(by & BY_CMDLINE, hash, thread->cmdline);
	hash = hash_if(by & BY_WCHAN, hash, thread->wchan);
	return hash_if(by & BY_FILE, hash, thread->file);
}

void tally_add(struct tally *tally, const struct probe *probe, const struct sighting *thread)
{
	char folded[COMM_SIZE];
	const char *comm = probe->by & BY_THREAD ? thread->comm
			   : probe->by & BY_COMM ? fold_numbers(folded, thread->comm)
						 : thread->process;
	uint64_t key = hash_keys(thread, comm, probe->by);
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
	row_set_sighting(row, thread, comm);
	row_set(row, THREADS_SAMPLES, 1);
	table_merge(tally->rows, row, ACROSS_ROWS);

	/* NULL if it went to the "other" row. A process that keeps changing its name has many keys.
	 */
	struct row *kept = table_find(tally->rows, row);

	if (kept && tally->shortcuts.count < 2 * tally->rows->max_rows)
		index_put(&tally->shortcuts, key, kept);
	row_free(row);
}

static void set_average(struct row *row, uint64_t passes)
{
	row_set_real(row, THREADS_AVERAGE,
		     (double)row_number(row, THREADS_SAMPLES) / (double)passes);
}

void tally_report(struct tally *tally, struct report *report)
{
	for (size_t i = 0; tally->rows && i < tally->rows->rows.count; i++) {
		set_average(tally->rows->rows.items[i], tally->passes);
		report_add_row(report, tally->rows->rows.items[i], false);
	}
	set_average(report->total, tally->passes);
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
