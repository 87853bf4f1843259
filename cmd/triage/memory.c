/* kernel_alloc, from kmalloc's report, and memory_pressure, from reclaim and the counters. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "system/file.h"
#include "cmd/triage/inquiry.h"
#include "cmd/triage/sleeper.h"
#include "cmd/triage/stalls.h"

/* From here on, an allocation needs four contiguous pages or more. */
#define LARGE_BYTES (16 << 10)
#define FLOOD_BYTES_PER_S (512 << 20)

#define PRESSURE "pressure.memory_some"

static void judge_site(struct inquiry *inquiry, const struct rule *rule, const struct row *row)
{
	const struct hist *sizes = hist_in(row, "size_bytes");
	uint64_t large = tail_of(sizes, LARGE_BYTES).count,
		 bytes = number_in(row, "allocated_bytes");
	uint64_t seconds = inquiry->duration_ns / NS_PER_S;
	const char *site = text_in(row, "site");

	if (!inquiry_is_often(inquiry, rule, large) &&
	    bytes / (seconds ? seconds : 1) < FLOOD_BYTES_PER_S)
		return;

	struct finding *finding = inquiry_add(inquiry, KERNEL_ALLOC, site);

	finding->culprit = party_of(row);
	finding->is_certain = finding->is_untimed = true;
	finding->count = bytes;
	row_set(finding->evidence, SEEN_COUNT, number_in(row, "count"));
	row_set_text(finding->evidence, SEEN_SITE, site);
	row_set(finding->evidence, SEEN_BYTES, bytes);
	finding_say(finding,
		    "%s made the kernel allocate %s in %s, in %" PRIu64 " pieces of up to %s.",
		    finding->culprit.comm ? show_party(finding->culprit).text : "Interrupts",
		    show_bytes(bytes).text, site ? site : "one function", number_in(row, "count"),
		    show_bytes(sizes->max).text);
	finding_advise(finding, "rztool kmalloc");
	finding_advise_target(inquiry, finding, finding->culprit);
	finding_advise(finding, " --by stack");
}

void check_allocations(struct inquiry *inquiry, const struct rule *rule)
{
	inquiry_visit(inquiry, rule, inquiry->reports[FROM_KMALLOC]->rows, judge_site);
}

/* The process's memory cgroup, or NULL. */
static const char *memory_cgroup(struct inquiry *inquiry, pid_t pid)
{
	char *path =
		procfs_is_ours() ? cgroup_of_thread(pid, living_thread_of(pid), "memory") : NULL;
	/* The root has no limit; v1 shows it for a process that has exited. */
	const char *kept = path && path[1] ? inquiry_keep(inquiry, path) : NULL;

	free(path);
	return kept;
}

/* Says who holds most memory, which is a suspect and no proof. */
static void name_largest_process(struct inquiry *inquiry, struct finding *finding)
{
	struct pids pids = { 0 };
	char comm[COMM_SIZE];
	long long most_kib = 0;
	pid_t largest = 0;

	if (procfs_is_ours())
		list_processes(&pids);
	for (size_t i = 0; i < pids.count; i++) {
		long long kib = thread_status_number(pids.items[i], "VmRSS");

		if (kib < 0)
			kib = thread_status_number(living_thread_of(pids.items[i]), "VmRSS");
		largest = kib > most_kib ? pids.items[i] : largest;
		most_kib = kib > most_kib ? kib : most_kib;
	}
	free(pids.items);
	if (!largest || !process_name_read(largest, comm))
		return;
	finding->culprit = (struct party){ .pid = largest, .comm = inquiry_keep(inquiry, comm) };
	finding_say(finding, "; the largest process is %s, with %s",
		    show_party(finding->culprit).text, show_bytes((uint64_t)most_kib << 10).text);
}

/* One process's time in each of the three. */
struct memory_waits {
	struct party victim;
	uint64_t machine_ns;
	uint64_t cgroup_ns;
	uint64_t paging_ns;
};

static void gather_waits(const struct table *rows, struct index *waits)
{
	for (size_t i = 0; i < rows->rows.count; i++) {
		const struct row *row = rows->rows.items[i];
		uint64_t stall = row_number(row, STALLS_STALL);
		uint64_t key = hash_word(hash_word(0, row_number(row, COL_PID)),
					 row_number(row, COL_STARTED));

		if (stall != STALL_RECLAIM && stall != STALL_OWN_RECLAIM && stall != STALL_PAGING)
			continue;

		struct memory_waits *own = index_get(waits, key);

		if (!own) {
			own = xcalloc(1, sizeof(*own));
			own->victim = party_of(row);
			index_put(waits, key, own);
		}
		*(stall == STALL_RECLAIM  ? &own->machine_ns
		  : stall == STALL_PAGING ? &own->paging_ns
					  : &own->cgroup_ns) += row_number(row, STALLS_LOST);
	}
}

static void judge_waits(struct inquiry *inquiry, const struct memory_waits *waits)
{
	bool is_limited = waits->cgroup_ns > waits->machine_ns;
	const char *cgroup = is_limited ? memory_cgroup(inquiry, waits->victim.pid) : NULL;
	const char *limited = cgroup ? cgroup : "its cgroup";
	struct finding *finding =
		inquiry_add(inquiry, MEMORY_PRESSURE, is_limited ? limited : NULL);
	uint64_t reclaim_ns = waits->machine_ns + waits->cgroup_ns;

	finding->victim = waits->victim;
	finding->lost_ns = reclaim_ns + waits->paging_ns;
	row_set(finding->evidence, SEEN_RECLAIM, reclaim_ns);
	row_set(finding->evidence, SEEN_PAGING, waits->paging_ns);
	row_set_text(finding->evidence, SEEN_CGROUP, cgroup);
	finding_say(finding, "%s waited %s for memory, mostly %s", show_party(finding->victim).text,
		    show_ns(finding->lost_ns).text,
		    reclaim_ns > waits->paging_ns ? "to free some"
						  : "for pages that had been evicted");
	if (is_limited)
		finding_say(finding, "; %s is at a memory limit", limited);
	else if (waits->machine_ns)
		finding_say(finding, "; the machine is short of it");
}

/* False if it was not measured. */
static bool read_counter(const struct inquiry *inquiry, const char *name, uint64_t *total)
{
	const struct report *counters = inquiry->reports[FROM_COUNTERS];

	*total = 0;
	for (size_t i = 0; counters && i < counters->rows->rows.count; i++) {
		const struct row *row = counters->rows->rows.items[i];
		int column = layout_find(row->layout, "total");

		if (strcmp(text_in(row, "name"), name) == 0 && row_has(row, column)) {
			*total = (uint64_t)row_real(row, column);
			return true;
		}
	}
	return false;
}

bool inquiry_has_pressure(const struct inquiry *inquiry)
{
	return read_counter(inquiry, PRESSURE, &(uint64_t){ 0 });
}

/* Pressure also covers waits for swap and for evicted pages, but names nobody. */
static void add_pressure(struct inquiry *inquiry, struct finding *worst)
{
	uint64_t waited, kills;
	bool has_pressure = read_counter(inquiry, PRESSURE, &waited);

	read_counter(inquiry, "mem.oom_kills", &kills);
	if (!waited && !kills)
		return;
	if (!worst) {
		worst = inquiry_add(inquiry, MEMORY_PRESSURE,
				    inquiry->target->cgroups.count ? "cgroups" : NULL);
		finding_say(worst, "Tasks waited %s for memory", show_ns(waited).text);
	} else if (waited > 2 * worst->lost_ns) {
		finding_say(worst, "; tasks waited %s for memory in all", show_ns(waited).text);
	}
	worst->lost_ns = waited > worst->lost_ns ? waited : worst->lost_ns;
	if (has_pressure)
		row_set_real(worst->evidence, SEEN_PRESSURE,
			     100 * (double)waited / (double)inquiry->duration_ns);
	if (!kills)
		return;
	worst->is_certain = true;
	row_set(worst->evidence, SEEN_OOM_KILLS, kills);
	finding_say(worst, "; the OOM killer ended %" PRIu64 " process%s", kills,
		    kills == 1 ? "" : "es");
}

static struct finding *worst_from(const struct findings *findings, size_t first)
{
	struct finding *worst = NULL;

	for (size_t i = first; i < findings->count; i++)
		if (!worst || findings->items[i]->lost_ns > worst->lost_ns)
			worst = findings->items[i];
	return worst;
}

void check_memory(struct inquiry *inquiry, const struct rule *rule)
{
	const struct findings *findings = &inquiry->findings;
	size_t first = findings->count;
	struct index waits = { 0 };

	if (inquiry->reports[FROM_STALLS])
		gather_waits(inquiry->reports[FROM_STALLS]->rows, &waits);
	for (size_t i = 0; i < waits.size; i++)
		if (waits.slots[i].value)
			judge_waits(inquiry, waits.slots[i].value);
	index_free(&waits, free);
	add_pressure(inquiry, worst_from(findings, first));

	struct finding *worst = worst_from(findings, first);

	/* A cgroup's limit is no other process's fault, and the search reads all of /proc. */
	if (worst && !*worst->subject && worst->lost_ns >= rule->least_ns)
		name_largest_process(inquiry, worst);
	for (size_t i = first; i < findings->count; i++) {
		finding_say(findings->items[i], ".");
		finding_advise(findings->items[i], "rztool top --sort rss_bytes");
	}
}
