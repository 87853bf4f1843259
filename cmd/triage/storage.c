/* fs_stall, from triage's own probe, and disk_latency, from biosize's report. */
#include "cmd/triage/storage.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "system/file.h"

#include "cmd/triage/stalls.h"

/* Less cannot keep a disk busy. */
#define LEAST_CULPRIT_BYTES (16 << 20)

bool is_on_storage(const struct row *row)
{
	static const char *const views[] = { "proc",       "sysfs",    "tracefs",    "debugfs",
					     "cgroup",     "cgroup2",  "rpc_pipefs", "securityfs",
					     "functionfs", "gadgetfs", "xenfs" };
	const char *fstype = row_text(row, STALLS_FSTYPE);

	for (size_t i = 0; fstype && i < COUNT_OF(views); i++)
		if (strcmp(fstype, views[i]) == 0)
			return false;
	return row_number(row, STALLS_STALL) == STALL_FILE;
}

/* The whole disk, as biosize names it, or NULL. Only sysfs is asked, which cannot hang. */
static char *disk_of(uint64_t device)
{
	unsigned int major = (unsigned int)(device >> 20), minor = device % KERNEL_DEVICE(1, 0);
	char path[PATH_MAX];

	if (file_read_link(path, sizeof(path), "/sys/dev/block/%u:%u", major, minor) <= 0)
		return NULL;
	if (file_inode("/sys/dev/block/%u:%u/partition", major, minor))
		*strrchr(path, '/') = '\0';
	return xstrdup(strrchr(path, '/') + 1);
}

void describe_file_call(struct finding *finding, const struct row *row)
{
	const char *path = row_text(row, STALLS_PATH), *fstype = row_text(row, STALLS_FSTYPE);

	finding->disk = disk_of(row_number(row, STALLS_DEVICE));
	row_set_text(finding->evidence, SEEN_SYSCALL, row_text(row, STALLS_SYSCALL));
	row_set_text(finding->evidence, SEEN_PATH, path);
	row_set_text(finding->evidence, SEEN_MOUNT, row_text(row, STALLS_MOUNT));
	row_set_text(finding->evidence, SEEN_DEVICE, finding->disk);
	finding_say(finding, "%s", row_text(row, STALLS_SYSCALL));
	if (path)
		finding_say(finding, " on %s", path);
	if (fstype && finding->disk)
		finding_say(finding, " (%s on %s)", fstype, finding->disk);
	else if (fstype)
		finding_say(finding, " (%s)", fstype);
}

static void judge_file_call(struct inquiry *inquiry, const struct rule *rule, const struct row *row)
{
	bool is_under_way = row_has(row, COL_AGE);

	(void)rule;
	if (!is_on_storage(row) || row_number(row, STALLS_STILL) >= rules[HUNG].slow_ns)
		return;

	const char *mount = row_text(row, STALLS_MOUNT), *call = row_text(row, STALLS_SYSCALL);
	struct finding *finding = inquiry_add(inquiry, FS_STALL, mount ? mount : call);
	uint64_t count = is_under_way ? 1 : row_number(row, STALLS_COUNT);
	uint64_t longest =
		is_under_way ? row_number(row, COL_AGE) : hist_in(row, "latency_ns")->max;

	finding->victim = party_of(row);
	finding->lost_ns = is_under_way ? longest : row_number(row, STALLS_LOST);
	row_set(finding->evidence, SEEN_COUNT, count);
	row_set(finding->evidence, SEEN_MAX, longest);
	finding_say(finding, "%s was blocked for %s in ", show_party(finding->victim).text,
		    show_ns(finding->lost_ns).text);
	describe_file_call(finding, row);
	if (count > 1)
		finding_say(finding, ", in %" PRIu64 " calls of up to %s", count,
			    show_ns(longest).text);
	finding_say(finding, is_under_way ? ", and still is." : ".");

	bool is_timed_by_fslat = strstr(call, "read") || strstr(call, "write") ||
				 strstr(call, "open") || strstr(call, "sync");

	finding_advise(finding, mount && is_timed_by_fslat ? "rztool fslat" : "rztool syscalls");
	finding_advise_target(inquiry, finding, finding->victim);
	if (mount && is_timed_by_fslat)
		finding_advise(finding, " --by file,op --over 100ms");
	else
		finding_advise(finding, " --syscall %s --paths --over 100ms", call);
}

void check_files(struct inquiry *inquiry, const struct rule *rule)
{
	inquiry_visit(inquiry, rule, inquiry->reports[FROM_STALLS]->rows, judge_file_call);
	inquiry_visit(inquiry, rule, inquiry->reports[FROM_STALLS]->in_flight, judge_file_call);
}

static struct finding *add_slow_disk(struct inquiry *inquiry, const struct row *row,
				     struct tail slow, uint64_t longest)
{
	const char *disk = text_in(row, "device") ? text_in(row, "device") : "a disk";
	struct finding *finding = inquiry_add(inquiry, DISK_LATENCY, disk);

	finding->victim = party_of(row);
	finding->lost_ns = slow.sum;
	finding->disk = xstrdup(disk);
	row_set(finding->evidence, SEEN_COUNT, slow.count);
	row_set(finding->evidence, SEEN_MAX, longest);
	row_set_text(finding->evidence, SEEN_DEVICE, text_in(row, "device"));
	row_set_text(finding->evidence, SEEN_OP, text_in(row, "op"));
	finding_say(finding, "%s waited %s for %s", show_party(finding->victim).text,
		    show_ns(slow.sum).text, disk);
	finding_advise(finding, "rztool biosize");
	if (text_in(row, "device"))
		finding_advise_option(finding, "--device", disk);
	finding_advise(finding, " --by process,op --latency --over 50ms");
	return finding;
}

/* The process that moved most bytes, if that is another and it moved more than all the rest. */
static void name_heavy_user(const struct inquiry *inquiry, struct finding *finding)
{
	const struct table *rows = inquiry->reports[FROM_BIOSIZE]->rows;
	const struct row *heaviest = NULL;
	uint64_t most = 0, all = 0;

	for (size_t i = 0; i < rows->rows.count; i++) {
		const struct row *row = rows->rows.items[i];
		const char *disk = text_in(row, "device");
		uint64_t bytes = disk && strcmp(disk, finding->disk) == 0
					 ? hist_in(row, "size_bytes")->sum
					 : 0;

		all += bytes;
		heaviest = bytes > most ? row : heaviest;
		most = bytes > most ? bytes : most;
	}
	if (most < LEAST_CULPRIT_BYTES || most <= all / 2 || !party_of(heaviest).comm ||
	    party_is(party_of(heaviest), finding->victim))
		return;
	finding->culprit = party_of(heaviest);
	row_set_real(finding->evidence, SEEN_CULPRIT_SHARE, 100 * (double)most / (double)all);
	finding_say(finding, "; %s moved %s, %.0f%% of its traffic",
		    show_party(finding->culprit).text, show_bytes(most).text,
		    100 * (double)most / (double)all);
}

static void judge_requests(struct inquiry *inquiry, const struct rule *rule, const struct row *row)
{
	const struct hist *service = hist_in(row, "latency_ns"), *queue = hist_in(row, "queue_ns");
	const char *op = text_in(row, "op");
	struct tail served = tail_of(service, rule->slow_ns),
		    queued = tail_of(queue, rule->slow_ns);
	/* Writeback queues deeply by design, and nobody waits for it. */
	bool blames_queue = op && strcmp(op, "read") == 0 && queued.sum > served.sum;
	struct tail slow = blames_queue ? queued : served;
	uint64_t longest = blames_queue ? queue->max : service->max;

	if (!slow.count)
		return;

	struct finding *finding = add_slow_disk(inquiry, row, slow, longest);

	finding_say(finding, ": %" PRIu64 " %s request%s %s %s%s", slow.count, op ? op : "other",
		    slow.count == 1 ? "" : "s", blames_queue ? "queued for" : "took",
		    slow.count == 1 ? "" : "up to ", show_ns(longest).text);
	name_heavy_user(inquiry, finding);
	finding_say(finding, ".");
}

static void judge_pending_request(struct inquiry *inquiry, const struct rule *rule,
				  const struct row *row)
{
	uint64_t age = row_number(row, COL_AGE);

	if (age >= rule->slow_ns)
		finding_say(add_slow_disk(inquiry, row, (struct tail){ 1, age }, age),
			    ", for a request that %s.",
			    row_number(row, COL_FINISHED) ? "began before the window"
							  : "has not ended");
}

void check_disks(struct inquiry *inquiry, const struct rule *rule)
{
	inquiry_visit(inquiry, rule, inquiry->reports[FROM_BIOSIZE]->rows, judge_requests);
	inquiry_visit(inquiry, rule, inquiry->reports[FROM_BIOSIZE]->in_flight,
		      judge_pending_request);
}
