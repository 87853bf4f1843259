/*
 * Servers back off when they are refused, so one refusal is a finding. Refusals come from failed
 * calls, which name the victim, and from the kernel's counters; top's limits say what ran out.
 */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cmd/triage/diagnosis.h"

/* Use changes from moment to moment, so a limit that refused may have a little room again. */
#define NEARLY_FULL_PCT 80
#define FULL_PCT 99.5

/* A smaller file is not what filled its filesystem. */
#define LEAST_FILE_PCT 10

static const char *resources_for(const struct row *failure)
{
	return text_is(failure, "errno", "EMFILE ENFILE")   ? "files"
	       : text_is(failure, "errno", "ENOSPC EDQUOT") ? "space inodes"
	       : text_is(failure, "errno", "EAGAIN")        ? "tasks"
							    : "";
}

/* These limits are each user's, and top does not list them. */
static const char *inotify_limit_of(const struct row *failure)
{
	return text_is(failure, "syscall", "inotify_add_watch")
		       ? "watches (fs.inotify.max_user_watches)"
	       : text_is(failure, "syscall", "inotify_init inotify_init1")
		       ? "inotify instances (fs.inotify.max_user_instances)"
		       : NULL;
}

static bool may_have_refused(const struct diagnosis *diagnosis, const struct row *limit,
			     const struct row *failure)
{
	const char *mount = text_in(failure, "mount"),
		   *path = or_else(text_in(failure, "path"), "");
	const char *object = or_else(text_in(limit, "object"), "");
	bool is_full =
		number_in(limit, "refusals") || real_in(limit, "used_pct") >= NEARLY_FULL_PCT;

	if (!text_is(limit, "resource", resources_for(failure)) ||
	    text_is(failure, "syscall", "inotify_add_watch"))
		return false;
	if (text_is(failure, "errno", "EMFILE"))
		return text_is(limit, "setting", "RLIMIT_NOFILE") &&
		       (is_full || !inotify_limit_of(failure)) &&
		       same_program(diagnosis, row_process(limit), row_process(failure));
	if (mount)
		return strcmp(mount, object) == 0;
	if (text_is(limit, "resource", "space inodes") && *path == '/' &&
	    !text_starts_with(path, object))
		return false;
	if (text_in(limit, "cgroup") && !is_under_limit(diagnosis, row_process(failure), limit))
		return false;
	return is_full && !text_is(limit, "setting", "RLIMIT_NOFILE");
}

static const struct row *limit_behind(const struct diagnosis *diagnosis, const struct row *failure)
{
	const struct row *fullest = NULL;

	FOR_EACH_ROW(limit, source_table(diagnosis, FROM_TOP, "limits"))
		if (may_have_refused(diagnosis, limit, failure) &&
		    (!fullest || real_in(limit, "used_pct") > real_in(fullest, "used_pct")))
			fullest = limit;
	return fullest;
}

static struct word show_amount(const struct row *limit, const char *column)
{
	return text_is(limit, "unit", "bytes") ? show_bytes(number_in(limit, column))
					       : show_count(number_in(limit, column));
}

static const char *what_is_used(const struct row *limit)
{
	return text_is(limit, "resource", "files")       ? " descriptors"
	       : text_is(limit, "resource", "tasks")     ? " tasks"
	       : text_is(limit, "resource", "inodes")    ? " inodes"
	       : text_is(limit, "resource", "ports")     ? " ports"
	       : text_is(limit, "resource", "conntrack") ? " tracked connections"
							 : "";
}

/* A process's descriptors may all be connections that another program keeps open. */
static void say_who_holds_connections(struct finding *finding, const struct row *limit)
{
	const struct row *most = NULL;

	FOR_EACH_ROW(row, source_table(finding->diagnosis, FROM_SOCKETS, "rows"))
		if (number_in(row, "connections") > number_in(most, "connections") &&
		    same_program(finding->diagnosis, role_process(row, "peer"), row_process(limit)))
			most = row;
	if (number_in(most, "connections") * 2 < number_in(limit, "limit"))
		return;
	finding->culprit = row_process(most);
	finding_say(finding, " %s has %" PRIu64 " connections to it.",
		    show_process(finding->culprit).text, number_in(most, "connections"));
}

static void say_who_uses_it(struct finding *finding, const struct row *limit)
{
	const struct row *file = NULL;

	FOR_EACH_ROW(item, list_in(limit, "files"))
		if (number_in(item, "size_bytes") > number_in(file, "size_bytes"))
			file = item;
	if (number_in(file, "size_bytes") * 100 < number_in(limit, "used") * LEAST_FILE_PCT)
		file = NULL;
	finding->culprit = row_process(file ? file : limit);
	if (file)
		finding_say(finding, " %s holds %s open, which %s %s.",
			    show_process(finding->culprit).text, text_in(file, "path"),
			    number_in(file, "deleted") ? "is deleted but still takes" : "takes",
			    show_bytes(number_in(file, "size_bytes")).text);
	else if (text_is(limit, "setting", "RLIMIT_NOFILE"))
		say_who_holds_connections(finding, limit);
	else if (finding->culprit.comm && number_in(limit, "holder_used") > 1 &&
		 !text_is(limit, "resource", "space"))
		finding_say(finding, " %s uses %s of them.", show_process(finding->culprit).text,
			    show_amount(limit, "holder_used").text);
}

static void say_limit(struct finding *finding, const struct row *limit)
{
	const char *setting = text_in(limit, "setting");

	finding_cite(finding, SEEN_RESOURCE, limit, "resource");
	finding_cite(finding, SEEN_SETTING, limit, "setting");
	finding_cite(finding, SEEN_LIMIT, limit, "limit");
	finding_cite(finding, SEEN_USED, limit, "used");
	if (text_in(limit, "cgroup"))
		finding_say_cgroup(finding, text_in(limit, "cgroup"));
	else if (text_is(limit, "setting", "RLIMIT_NOFILE"))
		finding_say(finding, "%s", show_process(row_process(limit)).text);
	else if (text_is(limit, "object", "machine"))
		finding_say(finding, "the machine");
	else if (text_is(limit, "resource", "ports"))
		finding_say(finding, "the host");
	else
		finding_say(finding, "%s", text_in(limit, "object"));
	finding_say(finding, " has used %s of its %s%s", show_amount(limit, "used").text,
		    show_amount(limit, "limit").text, what_is_used(limit));
	if (text_is(limit, "resource", "ports"))
		finding_say(finding, " to %s", text_in(limit, "object"));
	finding_say(finding, setting ? " (%s)." : ".", setting);
	say_who_uses_it(finding, limit);
	if (text_is(limit, "resource", "ports"))
		finding_affects_named(finding, text_in(limit, "object"));
}

static struct finding *add(struct diagnosis *diagnosis, struct process_ref victim,
			   const struct row *limit, const char *error)
{
	bool is_per_process = !limit || text_is(limit, "setting", "RLIMIT_NOFILE");
	struct finding *finding = diagnosis_add(
		diagnosis, victim, "%s %s", or_else(text_in(limit, "resource"), error),
		or_else(is_per_process ? victim.comm : text_in(limit, "object"), ""));

	finding->is_conclusive = finding->is_outage = finding->is_untimed = true;
	if (limit) {
		finding_advise(finding, "rztool top -d 2");
	} else {
		finding_advise_failures(finding, victim);
	}
	return finding;
}

static void judge_failure(struct diagnosis *diagnosis, const struct row *failure)
{
	const struct row *limit = limit_behind(diagnosis, failure);
	struct finding *finding =
		add(diagnosis, row_process(failure), limit, text_in(failure, "errno"));
	uint64_t count = number_in(failure, "count");

	finding->count = count;
	finding_cite(finding, SEEN_COUNT, failure, "count");
	finding_cite(finding, SEEN_SYSCALL, failure, "syscall");
	finding_cite(finding, SEEN_ERRNO, failure, "errno");
	finding_cite(finding, SEEN_PATH, failure, "path");
	finding_cite(finding, SEEN_MOUNT, failure, "mount");
	finding_say(finding, "%s got %s from %s", show_process(finding->victim).text,
		    text_in(failure, "errno"), or_else(text_in(failure, "syscall"), "a call"));
	if (text_in(failure, "path"))
		finding_say(finding, " on %s", text_in(failure, "path"));
	if (count > 1)
		finding_say(finding, ", %" PRIu64 " times", count);
	finding_say(finding, limit ? ": " : ".");
	if (limit)
		say_limit(finding, limit);
	else if (inotify_limit_of(failure))
		finding_say(finding, " Its user is out of %s.", inotify_limit_of(failure));
	else if (text_is(failure, "errno", "EMFILE"))
		finding_say(finding, " It was out of descriptors (RLIMIT_NOFILE).");
	else if (text_is(failure, "errno", "EFBIG"))
		finding_say(finding,
			    " The file is as large as RLIMIT_FSIZE or its filesystem allows.");
}

/* A connect that finds no port fails within the kernel's TCP, so it is sockets that sees it. */
static void judge_caller(struct diagnosis *diagnosis, const struct row *client)
{
	const struct row *error = heaviest_in(client, "connect_errors"), *fullest = NULL;
	struct phrase endpoint = endpoint_of(client);

	if (!text_is(error, "errno", "EADDRNOTAVAIL"))
		return;
	FOR_EACH_ROW(limit, source_table(diagnosis, FROM_TOP, "limits"))
		if (text_is(limit, "resource", "ports") &&
		    number_in(limit, "ns") == number_in(client, "netns") &&
		    real_in(limit, "used_pct") >=
			    MAX(real_in(fullest, "used_pct"), NEARLY_FULL_PCT))
			fullest = limit;
	if (!fullest)
		return;

	struct finding *finding = add(diagnosis, row_process(client), fullest, "");

	finding->count = number_in(error, "count");
	finding_affects_named(finding, endpoint.text);
	finding_cite(finding, SEEN_COUNT, error, "count");
	finding_cite(finding, SEEN_ERRNO, error, "errno");
	row_set_text(finding->evidence, SEEN_ENDPOINT, endpoint.text);
	finding_say(finding, "%s found no free port to connect to %s, %" PRIu64 " time%s: ",
		    show_process(finding->victim).text, endpoint.text, finding->count,
		    plural(finding->count));
	say_limit(finding, fullest);
}

static void judge_limit(struct diagnosis *diagnosis, const struct row *limit)
{
	uint64_t refusals = number_in(limit, "refusals");
	struct process_ref holder = row_process(limit);

	if (!refusals && real_in(limit, "used_pct") < FULL_PCT)
		return;

	struct finding *finding = add(diagnosis, holder, limit, "");

	/* A victim that was seen to fail is the better one to name. */
	finding->is_self_inflicted = true;
	finding->is_lead = !refusals && !waiting_clients_of(diagnosis, holder, NULL) &&
			   !text_is(limit, "resource", "ports");
	finding->is_outage = !finding->is_lead;
	finding->is_in_target = !holder.comm && refusals;
	if (refusals)
		finding_say(finding, "The kernel refused %" PRIu64 " time%s: ", refusals,
			    plural(refusals));
	else
		finding_say(finding, "A limit is reached: ");
	say_limit(finding, limit);
}

static void check(struct diagnosis *diagnosis)
{
	diagnosis_remark_on_pacing(diagnosis, "system calls and allocations");
	FOR_EACH_ROW(failure, source_table(diagnosis, FROM_OWN_HOOKS, "failures"))
		if (number_in(failure, "refused"))
			judge_failure(diagnosis, failure);
	FOR_EACH_ROW(row, source_table(diagnosis, FROM_SOCKETS, "rows"))
		judge_caller(diagnosis, row);
	FOR_EACH_ROW(limit, source_table(diagnosis, FROM_TOP, "limits"))
		if (text_is(limit, "resource", "files tasks space inodes ports conntrack"))
			judge_limit(diagnosis, limit);
}

const struct rule limit_reached_rule = {
	.name = "limit_reached",
	.help = "The kernel refused a descriptor, a task, space, a port or a tracked connection, "
		"even once. A limit that is used up and has refused nothing is a lead, unless its "
		"user's clients wait.",
	.check = check,
	.needs = SOURCE(FROM_TOP),
	.uses = SOURCE(FROM_OWN_HOOKS),
	.symptoms = NAMES(WAITS_FOR_A_PROCESS, "syscall_errors", "crash_loop", "cpu_saturated",
			  "tcp_loss", "hung", "fs_stall", "memory_growth", "kernel_alloc"),
};
