/* syscall_errors, from triage's own probe. */
#include <inttypes.h>
#include <string.h>

#include "cmd/triage/inquiry.h"
#include "cmd/triage/stalls.h"

/* Of the errors that say a resource has run out, which no program meets by design. */
#define LEAST_GRAVE_FAILURES 10

#define LEAST_SAMPLE 8

static bool is_grave(const char *error)
{
	return strstr("EMFILE ENFILE ENOSPC EDQUOT", error);
}

static bool have_same_text(const struct row *a, const struct row *b, int column)
{
	return strcmp(row_text(a, column), row_text(b, column)) == 0;
}

/* `*is_most` says whether the sample shows it in most failures. */
static const char *commonest_path(const struct table *rows, const struct row *failures,
				  bool *is_most)
{
	const char *path = NULL;
	uint64_t most = 0, all = 0;

	for (size_t i = 0; i < rows->rows.count; i++) {
		const struct row *row = rows->rows.items[i];
		uint64_t count = row_number(row, STALLS_COUNT);

		if (row_number(row, STALLS_STALL) != STALL_ERROR_PATH ||
		    !party_is(party_of(row), party_of(failures)) ||
		    !have_same_text(row, failures, STALLS_SYSCALL) ||
		    !have_same_text(row, failures, STALLS_ERRNO))
			continue;
		all += count;
		path = count > most ? row_text(row, STALLS_PATH) : path;
		most = count > most ? count : most;
	}
	*is_most = all >= LEAST_SAMPLE && most > all / 2;
	return path;
}

static void judge_failures(struct inquiry *inquiry, const struct rule *rule, const struct row *row)
{
	const char *call = row_text(row, STALLS_SYSCALL), *error = row_text(row, STALLS_ERRNO);
	uint64_t count = row_number(row, STALLS_COUNT);
	bool is_most;

	/* Process by process: a build's compilers fail as often between them, and are well. */
	if (row_number(row, STALLS_STALL) != STALL_ERROR || !call ||
	    (is_grave(error) ? count < LEAST_GRAVE_FAILURES
			     : !inquiry_is_often(inquiry, rule, count)))
		return;

	char subject[sizeof(struct phrase)];

	snprintf(subject, sizeof(subject), "%s %s %s", call, error, party_of(row).comm);

	struct finding *finding = inquiry_add(inquiry, SYSCALL_ERRORS, subject);
	const char *path = commonest_path(inquiry->reports[FROM_STALLS]->rows, row, &is_most);

	finding->victim = finding->culprit = party_of(row);
	finding->lost_ns = row_number(row, STALLS_LOST);
	finding->is_certain = true;
	row_set(finding->evidence, SEEN_COUNT, count);
	row_set_text(finding->evidence, SEEN_SYSCALL, call);
	row_set_text(finding->evidence, SEEN_ERRNO, error);
	row_set_text(finding->evidence, SEEN_PATH, path);
	finding_say(finding, "%s spent %s on %" PRIu64 " %s calls that failed with %s",
		    show_party(finding->victim).text, show_ns(finding->lost_ns).text, count, call,
		    error);
	if (path)
		finding_say(finding, is_most ? ", mostly on %s" : ", for example on %s", path);
	finding_say(finding, ".");
	finding_advise(finding, "rztool syscalls");
	finding_advise_target(inquiry, finding, finding->victim);
	finding_advise(finding, " --errors --paths");
}

void check_errors(struct inquiry *inquiry, const struct rule *rule)
{
	inquiry_visit(inquiry, rule, inquiry->reports[FROM_STALLS]->rows, judge_failures);
}
