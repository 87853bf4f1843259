#include "cmd/triage/chains.h"

#include <string.h>

#include "report/wait_chain.h"

const struct row *chain_first_hop(const struct row *chain)
{
	return chain_item(chain, "hops", 0);
}

const struct row *chain_root(const struct row *chain)
{
	return chain_item(chain, "root", 0);
}

struct process_ref chain_next(const struct row *chain)
{
	const struct row *second = chain_item(chain, "hops", 1);

	return row_process(second || chain_ends_in_wait(chain) ? second : chain_root(chain));
}

const struct row *chain_of(const struct diagnosis *diagnosis, struct process_ref process,
			   const char *kinds, struct process_ref through)
{
	const struct row *worst = NULL;

	FOR_EACH_ROW(chain, row_group(&diagnosis->chains, (uint64_t)process.pid))
		if (same_process(row_process(chain), process) && text_is(chain, "wait", kinds) &&
		    (!through.comm || same_program(diagnosis, chain_next(chain), through)) &&
		    number_in(chain, "lost_ns") > number_in(worst, "lost_ns"))
			worst = chain;
	return worst;
}

const char *disk_of(const struct diagnosis *diagnosis, const struct row *wait)
{
	const char *name = text_in(wait, "device");
	const struct block_device *device =
		name && diagnosis->disks ? block_device_named(diagnosis->disks, name) : NULL;

	return device ? device->disk : name;
}

static void say_call(struct finding *finding, const struct row *wait)
{
	const char *object = text_in(wait, "object"), *fstype = text_in(wait, "fstype");
	const char *disk = disk_of(finding->diagnosis, wait);

	finding_say(finding, "%s", or_else(text_in(wait, "syscall"), "a page fault or an exit"));
	if (object)
		finding_say(finding, " on %s", object);
	if (fstype && disk)
		finding_say(finding, " (%s on %s)", fstype, disk);
	else if (fstype || disk)
		finding_say(finding, " (%s)", or_else(fstype, disk));
}

void finding_say_call(struct finding *finding, const struct row *wait)
{
	finding_cite(finding, SEEN_SYSCALL, wait, "syscall");
	finding_cite(finding, SEEN_PATH, wait, "object");
	finding_cite(finding, SEEN_MOUNT, wait, "mount");
	row_set_text(finding->evidence, SEEN_DEVICE, disk_of(finding->diagnosis, wait));
	say_call(finding, wait);
}

static void say_activity(struct finding *finding, const struct row *step, const char *activity)
{
	bool is_socket = strcmp(activity, "socket") == 0;

	if (chain_activity_words(activity)) {
		finding_say(finding, "%s", chain_activity_words(activity));
	} else if (strcmp(activity, "futex") == 0) {
		finding_say(finding, "was waiting on a futex");
	} else if (strcmp(activity, "memory") == 0) {
		finding_say(finding, "was waiting for memory");
	} else if (strcmp(activity, "child") == 0 || strcmp(activity, "signal") == 0) {
		finding_say(finding, "was waiting for a %s", activity);
	} else if (is_socket && text_is(step, "reason", "request")) {
		finding_say(finding, "was asleep, with nothing to do");
	} else if (is_socket && text_in(step, "object")) {
		finding_say(finding, "was waiting on %s", text_in(step, "object"));
	} else {
		finding_say(finding, "was in ");
		say_call(finding, step);
	}
}

/* Shells and supervisors only pass a wait on to their children, so the summary leaves them out. */
static bool is_go_between(const struct row *hop)
{
	return text_is(hop, "wait", "child signal");
}

static void say_step(struct finding *finding, const struct row *step, const struct row *waiter,
		     const char *role)
{
	bool is_first = waiter == chain_first_hop(finding->chain);
	bool is_sibling = same_process(row_process(step), row_process(waiter));
	struct phrase name = show_process(row_process(step));

	if (is_first && role && is_sibling && number_in(step, "tid") == number_in(waiter, "tid")) {
		finding_say(finding, " The thread holds that lock itself");
		return;
	}
	if (is_sibling)
		snprintf(name.text, sizeof(name.text), "its thread %d",
			 (pid_t)number_in(step, "tid"));
	if (!is_first)
		finding_say(finding, " for %s, which ", name.text);
	else if (role)
		finding_say(finding, " %s, %s, ", role,
			    name.text + (is_sibling ? strlen("its ") : 0));
	else
		finding_say(finding, " %s ", show_process(row_process(step)).text);
	if (is_go_between(step))
		finding_say(finding, "was waiting");
	else
		say_activity(finding, step,
			     or_else(text_in(step, "activity"),
				     or_else(text_in(step, "wait"), "other")));
}

void finding_follow_chain(struct finding *finding, const struct row *chain, const char *role)
{
	const struct row *root = chain_root(chain), *last = chain_first_hop(chain), *hop;
	bool is_remote = text_is(root, "activity", "remote");

	finding->chain = chain;
	for (size_t i = 1; (hop = chain_item(chain, "hops", i)); i++) {
		bool is_root =
			root && chain_ends_in_wait(chain) && !chain_item(chain, "hops", i + 1);

		finding_awaits(finding, row_process(hop));
		if (i > 1 && !is_root && is_go_between(hop))
			continue;
		say_step(finding, is_root ? root : hop, last, role);
		last = hop;
	}
	if (root && !is_remote && !chain_ends_in_wait(chain)) {
		finding_awaits(finding, row_process(root));
		say_step(finding, root, last, role);
		last = root;
	}
	if (last != chain_first_hop(chain))
		finding_say(finding, is_remote ? ", on another host." : ".");
}
