#include "cmd/triage/process_ref.h"

#include <string.h>

#include "base/units.h"

struct process_ref row_process(const struct row *row)
{
	return (struct process_ref){ (pid_t)number_in(row, "pid"), text_in(row, "comm"),
				     number_in(row, "started_ns") };
}

struct process_ref role_process(const struct row *row, const char *role)
{
	struct word pid, comm;

	snprintf(pid.text, sizeof(pid.text), "%s_pid", role);
	snprintf(comm.text, sizeof(comm.text), "%s_comm", role);
	return (struct process_ref){ .pid = (pid_t)number_in(row, pid.text),
				     .comm = text_in(row, comm.text) };
}

struct phrase show_process(struct process_ref process)
{
	struct phrase phrase = { "an unknown process" };

	if (process.comm)
		snprintf(phrase.text, sizeof(phrase.text), "%s (%s)", process.comm,
			 process.pid ? show_count((uint64_t)process.pid).text
				     : "another pid namespace");
	return phrase;
}

bool same_name(struct process_ref a, struct process_ref b)
{
	return a.comm && b.comm && strcmp(a.comm, b.comm) == 0;
}

bool same_process(struct process_ref a, struct process_ref b)
{
	return a.comm && b.comm && a.pid == b.pid && (a.pid || same_name(a, b)) &&
	       (!a.started_ns || !b.started_ns || a.started_ns == b.started_ns);
}
