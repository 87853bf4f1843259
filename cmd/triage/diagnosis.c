#include "cmd/triage/diagnosis.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define KTHREADD 2

/* Where a pid was used twice, the later process stands. */
static void index_by_pid(struct index *index, const struct table *rows)
{
	FOR_EACH_ROW(row, rows) {
		uint64_t pid = number_in(row, "pid");

		if (pid &&
		    number_in(row, "started_ns") >= number_in(index_get(index, pid), "started_ns"))
			index_put(index, pid, (void *)row);
	}
}

static void apply_rule(struct diagnosis *diagnosis)
{
	const struct rule *rule = rules[diagnosis->rule];
	struct check *check = &diagnosis->checks[diagnosis->rule];

	for (enum source source = 0; source < SOURCES; source++)
		if (!diagnosis->reports[source])
			check->missing |= SOURCE(source) & (rule->needs | rule->uses);
	check->was_skipped = check->missing & rule->needs;
	if (!check->was_skipped)
		rule->check(diagnosis);
}

void diagnosis_make(struct diagnosis *diagnosis)
{
	diagnosis->checks = xcalloc(rule_count, sizeof(*diagnosis->checks));
	index_by_pid(&diagnosis->processes, source_table(diagnosis, FROM_TOP, "rows"));
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_TARGET, "rows"))
		index_put(&diagnosis->members,
			  hash_word(number_in(row, "pid"), number_in(row, "started_ns")),
			  (void *)row);
	index_by_pid(&diagnosis->members, source_table(diagnosis, FROM_TARGET, "rows"));
	FOR_EACH_ROW(chain, source_table(diagnosis, FROM_WAITS, "chains"))
		row_groups_add(&diagnosis->chains, number_in(chain, "pid"), chain);
	services_gather(diagnosis);
	for (diagnosis->rule = 0; diagnosis->rule < rule_count; diagnosis->rule++)
		apply_rule(diagnosis);
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	for (size_t i = 0; i < diagnosis->findings.count; i++)
		finding_free(diagnosis->findings.items[i]);
	free(diagnosis->findings.items);
	for (size_t i = 0; i < rule_count; i++)
		free(diagnosis->checks[i].remark);
	free(diagnosis->checks);
	index_free(&diagnosis->processes, NULL);
	index_free(&diagnosis->members, NULL);
	row_groups_free(&diagnosis->chains);
	services_free(&diagnosis->services);
}

const struct table *source_table(const struct diagnosis *diagnosis, enum source source,
				 const char *name)
{
	return diagnosis->reports[source] ? report_table(diagnosis->reports[source], name) : NULL;
}

struct finding *diagnosis_add(struct diagnosis *diagnosis, struct process_ref victim,
			      const char *subject_format, ...)
{
	struct finding *finding = xcalloc(1, sizeof(*finding));
	va_list arguments;

	va_start(arguments, subject_format);
	finding->subject = xvasprintf(subject_format, arguments);
	va_end(arguments);
	finding->diagnosis = diagnosis;
	finding->rule = rules[diagnosis->rule];
	finding->symptoms = finding->rule->symptoms;
	finding->victim = victim;
	finding->evidence = row_new(diagnosis->evidence);
	VECTOR_ADD(diagnosis->findings, finding);
	return finding;
}

void diagnosis_remark(struct diagnosis *diagnosis, const char *format, ...)
{
	struct check *check = &diagnosis->checks[diagnosis->rule];
	va_list arguments;

	if (check->remark)
		return;
	va_start(arguments, format);
	check->remark = xvasprintf(format, arguments);
	va_end(arguments);
}

void diagnosis_remark_on_pacing(struct diagnosis *diagnosis, const char *what)
{
	if (diagnosis->watched_share < 0.99)
		diagnosis_remark(diagnosis,
				 "%s were watched for only %.0f%% of the time, to spare a busy "
				 "machine; --strict watches all",
				 what, 100 * diagnosis->watched_share);
}

bool is_often(const struct diagnosis *diagnosis, const struct rule *rule, uint64_t count)
{
	return rule->least_count && count >= rule->least_count &&
	       count >= rule->least_rate * (diagnosis->duration_ns / NS_PER_S);
}

const struct row *top_row(const struct diagnosis *diagnosis, struct process_ref process)
{
	const struct row *row = index_get(&diagnosis->processes, (uint64_t)process.pid);

	return row && same_process(row_process(row), process) ? row : NULL;
}

struct process_ref owner_of(const struct diagnosis *diagnosis, const struct row *row)
{
	const struct row *process = top_row(diagnosis, row_process(row));

	return row_process(process ? process : row);
}

bool is_in_target(const struct diagnosis *diagnosis, struct process_ref process)
{
	uint64_t pid = (uint64_t)process.pid;

	return !diagnosis->reports[FROM_TARGET] ||
	       index_get(&diagnosis->members,
			 process.started_ns ? hash_word(pid, process.started_ns) : pid);
}

bool is_kernel_thread(const struct diagnosis *diagnosis, struct process_ref process)
{
	const struct row *row = top_row(diagnosis, process);

	return row && !number_in(row, "rss_bytes") &&
	       (process.pid == KTHREADD || number_in(row, "parent_pid") == KTHREADD) &&
	       !number_in(row, "exited");
}

double cpu_pct_of(const struct diagnosis *diagnosis, struct process_ref process)
{
	return real_in(top_row(diagnosis, process), "cpu_pct");
}

uint64_t program_key_in(const char *comm, const char *cgroup)
{
	return hash_text(hash_text(0, comm ? comm : ""), cgroup ? cgroup : "");
}

uint64_t program_key(const struct diagnosis *diagnosis, struct process_ref process)
{
	const struct row *row = top_row(diagnosis, process);

	return program_key_in(row ? text_in(row, "comm") : process.comm, text_in(row, "cgroup"));
}

bool same_program(const struct diagnosis *diagnosis, struct process_ref a, struct process_ref b)
{
	return a.comm && b.comm && program_key(diagnosis, a) == program_key(diagnosis, b);
}

/* v1 may have a hierarchy of its own for a controller, so the limit's main user counts as a member
 * too. */
bool is_under_limit(const struct diagnosis *diagnosis, struct process_ref process,
		    const struct row *limit)
{
	const char *own = text_in(top_row(diagnosis, process), "cgroup");
	const char *cgroup = or_else(text_in(limit, "cgroup"), "");

	return same_program(diagnosis, process, row_process(limit)) ||
	       (own && text_starts_with(own, cgroup) && strchr("/", own[strlen(cgroup)]));
}
