#include "cmd/triage/inquiry.h"

#include <ctype.h>
#include <signal.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "bpf/abi/grid.h"
#include "cmd/triage/sleeper.h"

struct finding *inquiry_add(struct inquiry *inquiry, enum finding_kind kind, const char *subject)
{
	struct finding *finding = xcalloc(1, sizeof(*finding));

	finding->kind = kind;
	finding->subject = xstrdup(subject ? subject : "");
	finding->evidence = row_new(inquiry->evidence);
	VECTOR_ADD(inquiry->findings, finding);
	return finding;
}

void inquiry_free(struct inquiry *inquiry)
{
	for (size_t i = 0; i < inquiry->findings.count; i++) {
		struct finding *finding = inquiry->findings.items[i];

		free(finding->subject);
		free(finding->disk);
		free(finding->summary);
		free(finding->next);
		row_free(finding->evidence);
		index_free(&finding->victims, NULL);
		free(finding);
	}
	free(inquiry->findings.items);
	strings_free(&inquiry->kept);
	for (int kind = 0; kind < FINDING_KINDS; kind++)
		free(inquiry->remarks[kind]);
}

const char *inquiry_keep(struct inquiry *inquiry, const char *name)
{
	VECTOR_ADD(inquiry->kept, text_clean(name));
	return inquiry->kept.items[inquiry->kept.count - 1];
}

bool inquiry_is_often(const struct inquiry *inquiry, const struct rule *rule, uint64_t count)
{
	return rule->least_count && count >= rule->least_count &&
	       count >= rule->least_rate * (inquiry->duration_ns / NS_PER_S);
}

/* Each interval sees a long wait again, and would add its whole age to the time lost. */
static void keep_within_window(const struct inquiry *inquiry, const struct rule *rule,
			       struct finding *finding)
{
	if (finding->lost_ns <= inquiry->duration_ns)
		return;
	finding->is_certain |= finding->lost_ns >= rule->least_ns;
	finding->lost_ns = inquiry->duration_ns;
}

void inquiry_visit(struct inquiry *inquiry, const struct rule *rule, const struct table *table,
		   void (*visit)(struct inquiry *, const struct rule *, const struct row *))
{
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct row *row = table->rows.items[i];
		size_t added = inquiry->findings.count;

		if (!row_is_other(row))
			visit(inquiry, rule, row);
		if (row_has(row, COL_AGE) && added < inquiry->findings.count)
			keep_within_window(inquiry, rule, inquiry->findings.items[added]);
	}
}

static void append(char **text, const char *format, va_list arguments)
{
	char *addition = xvasprintf(format, arguments);
	char *whole = xasprintf("%s%s", *text ? *text : "", addition);

	free(addition);
	free(*text);
	*text = whole;
}

void finding_say(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append(&finding->summary, format, arguments);
	va_end(arguments);
}

void finding_say_program(struct finding *finding, struct party party, size_t processes)
{
	finding_say(finding, "%s", show_party(party).text);
	if (processes > 1)
		finding_say(finding, " and %zu more of that name", processes - 1);
}

void finding_advise(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append(&finding->next, format, arguments);
	va_end(arguments);
}

/* A process chooses its own name, and the command will be pasted into a root shell. */
void finding_advise_option(struct finding *finding, const char *option, const char *value)
{
	bool is_plain = *value;

	for (const char *at = value; *at; at++)
		is_plain &= isalnum((unsigned char)*at) || strchr("/_.:-", *at);
	finding_advise(finding, " %s %s", option, is_plain ? value : "'");
	for (const char *at = value; !is_plain && *at; at++)
		finding_advise(finding, *at == '\'' ? "'\\''" : "%c", *at);
	if (!is_plain)
		finding_advise(finding, "'");
}

/* False also if its pid has gone to another program. */
static bool is_still_there(struct party party)
{
	char comm[COMM_SIZE];

	if (!party.pid || (kill(party.pid, 0) && errno != EPERM))
		return false;
	if (party.is_thread || !party.comm || !procfs_is_ours() ||
	    !process_name_read(party.pid, comm))
		return true;

	char *name = text_clean(comm);
	bool is_same = text_starts_with(name, party.comm);

	free(name);
	return is_same;
}

void finding_advise_target(const struct inquiry *inquiry, struct finding *finding,
			   struct party party)
{
	if (!inquiry->target->program && is_still_there(party))
		finding_advise(finding, " -p %d", party.pid);
	/* A name that had to be escaped would match nothing. */
	else if (party.comm && *party.comm && !strstr(party.comm, "\\x"))
		finding_advise_option(finding, "--comm", party.comm);
}

struct phrase show_party(struct party party)
{
	struct phrase phrase = { "an unknown process" };

	if (party.comm)
		snprintf(phrase.text, sizeof(phrase.text), "%s (%s)", party.comm,
			 party.pid ? show_count((uint64_t)party.pid).text
				   : "another pid namespace");
	return phrase;
}

bool party_is(struct party a, struct party b)
{
	return a.comm && b.comm && a.pid == b.pid && (a.pid || strcmp(a.comm, b.comm) == 0) &&
	       (!a.started_ns || !b.started_ns || a.started_ns == b.started_ns);
}

struct party party_of(const struct row *row)
{
	return row ? (struct party){ (pid_t)number_in(row, "pid"), text_in(row, "comm"),
				     number_in(row, "started_ns"), number_in(row, "tid") != 0 }
		   : (struct party){ 0 };
}

uint64_t number_in(const struct row *row, const char *column)
{
	return row_number(row, layout_find(row->layout, column));
}

const char *text_in(const struct row *row, const char *column)
{
	return row_text(row, layout_find(row->layout, column));
}

const struct hist *hist_in(const struct row *row, const char *column)
{
	static const struct hist empty;
	int number = layout_find(row->layout, column);

	return row_has(row, number) ? row->values[number].hist : &empty;
}

const struct row *heaviest_in(const struct row *row, const char *list)
{
	int number = layout_find(row->layout, list);
	const struct row *heaviest = NULL;

	if (!row_has(row, number))
		return NULL;

	const struct table *items = row->values[number].table;
	int weight = list_weight_column(items->layout);

	for (size_t i = 0; i < items->rows.count; i++)
		if (!heaviest ||
		    row_number(items->rows.items[i], weight) > row_number(heaviest, weight))
			heaviest = items->rows.items[i];
	return heaviest;
}

/* From the side that holds less, so that a sum which is nearly all tail comes out exact. */
struct tail tail_of(const struct hist *hist, uint64_t least)
{
	struct tail tail = { 0 };
	uint64_t below = 0;

	for (size_t i = 0; i < hist->buckets.count; i++) {
		struct bucket bucket = hist->buckets.items[i];
		uint64_t low = grid_low(bucket.index);
		uint64_t middle =
			bucket.index < GRID_LAST ? (low + grid_low(bucket.index + 1)) / 2 : low;

		if (middle < least) {
			below += middle * bucket.count;
		} else {
			tail.count += bucket.count;
			tail.sum += middle * bucket.count;
		}
	}
	if (below < tail.sum && below < hist->sum)
		tail.sum = hist->sum - below;
	return tail;
}
