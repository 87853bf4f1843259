#include "cmd/triage/finding.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cmd/triage/diagnosis.h"

static void links_free(struct links *links)
{
	index_free(&links->exact, NULL);
	index_free(&links->programs, NULL);
	index_free(&links->names, NULL);
}

void finding_free(struct finding *finding)
{
	free(finding->subject);
	free(finding->summary);
	free(finding->next);
	row_free(finding->evidence);
	links_free(&finding->affected);
	links_free(&finding->awaited);
	index_free(&finding->victims, NULL);
	free(finding);
}

uint64_t finding_incident_key(const struct finding *finding)
{
	return hash_text(
		hash_text(hash_word(finding->scope, finding->is_lead), finding->rule->name),
		finding->subject);
}

static void link_process(struct finding *finding, struct links *links, struct process_ref process)
{
	if (process.pid)
		index_put(&links->exact, (uint64_t)process.pid, finding);
	if (process.comm)
		index_put(&links->programs, program_key(finding->diagnosis, process), finding);
}

void finding_affects(struct finding *finding, struct process_ref process)
{
	link_process(finding, &finding->affected, process);
}

void finding_awaits(struct finding *finding, struct process_ref process)
{
	link_process(finding, &finding->awaited, process);
}

void finding_affects_named(struct finding *finding, const char *name)
{
	if (name)
		index_put(&finding->affected.names, hash_text(0, name), finding);
}

void finding_awaits_named(struct finding *finding, const char *name)
{
	if (name)
		index_put(&finding->awaited.names, hash_text(0, name), finding);
}

static void append(char **text, const char *format, va_list arguments)
{
	char *addition = xvasprintf(format, arguments);
	char *whole = xasprintf("%s%s", or_else(*text, ""), addition);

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

void finding_advise(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append(&finding->next, format, arguments);
	va_end(arguments);
}

void finding_say_program(struct finding *finding, struct process_ref process, size_t processes)
{
	finding_say(finding, "%s", show_process(process).text);
	if (processes > 1)
		finding_say(finding, " and %zu more of that name", processes - 1);
}

void finding_say_cgroup(struct finding *finding, const char *cgroup)
{
	char *title = cgroup && finding->diagnosis->name_cgroup
			      ? finding->diagnosis->name_cgroup(cgroup)
			      : NULL;
	char *clean = text_clean(or_else(title, or_else(cgroup, "its cgroup")));

	row_set_text(finding->evidence, SEEN_CGROUP, cgroup);
	finding_say(finding, "%s", clean);
	free(clean);
	free(title);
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

void finding_advise_target(struct finding *finding, struct process_ref process)
{
	const struct diagnosis *diagnosis = finding->diagnosis;
	const struct row *row = top_row(diagnosis, process);
	bool ends_with_run = diagnosis->runs_program && is_in_target(diagnosis, process);

	if (row && !number_in(row, "exited") && !ends_with_run)
		finding_advise(finding, " -p %d", process.pid);
	/* A name that had to be escaped would match nothing, and a star is a pattern. */
	else if (process.comm && *process.comm && !strstr(process.comm, "\\x") &&
		 !strchr(process.comm, '*'))
		finding_advise_option(finding, "--comm", process.comm);
}

void finding_advise_failures(struct finding *finding, struct process_ref process)
{
	finding_advise(finding, "rztool syscalls");
	finding_advise_target(finding, process);
	/* With --comm, the report's title already has the name. */
	finding_advise(finding, " --errors --paths%s",
		       strstr(finding->next, " --comm ") ? "" : " --by process,syscall");
}

void finding_cite(struct finding *finding, enum evidence field, const struct row *row,
		  const char *column)
{
	enum unit unit = finding->evidence->layout->columns[field].unit;

	if (!row || !row_has_named(row, column))
		return;
	if (unit == UNIT_TEXT)
		row_set_text(finding->evidence, field, text_in(row, column));
	else if (unit_is_real(unit))
		row_set_real(finding->evidence, field, real_in(row, column));
	else
		row_set(finding->evidence, field, number_in(row, column));
}
