#include "cmd/triage/ranking.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "system/block_devices.h"

static uint64_t party_key(struct party party)
{
	return hash_text(hash_word(0, (uint64_t)party.pid), party.comm ? party.comm : "");
}

static int worst_first(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left,
			     *b = *(struct finding *const *)right;
	int order = COMPARE(b->weight_ns, a->weight_ns);

	if (!order)
		order = COMPARE(b->count, a->count);
	return order ? order : strcmp(a->summary, b->summary);
}

static void sort_findings(struct findings *findings)
{
	sort_items(findings->items, findings->count, sizeof(struct finding *), worst_first);
}

static void absorb(struct finding *into, const struct finding *from)
{
	into->weight_ns = into->lost_ns += from->lost_ns;
	into->count += from->count;
	into->is_certain |= from->is_certain;
	for (size_t i = 0; i < from->victims.size; i++)
		if (from->victims.slots[i].value &&
		    !index_get(&into->victims, from->victims.slots[i].key))
			index_put(&into->victims, from->victims.slots[i].key, into);
}

/* The worst of each group speaks for it. */
static void merge(struct findings *findings, bool keeps_programs_apart)
{
	struct index groups = { 0 };
	size_t kept = 0;

	sort_findings(findings);
	for (size_t i = 0; i < findings->count; i++) {
		struct finding *finding = findings->items[i];
		uint64_t key = hash_text(hash_word(0, finding->kind), finding->subject);

		if (keeps_programs_apart && finding->victim.comm)
			key = hash_text(key, finding->victim.comm);

		struct finding *worst = index_get(&groups, key);

		if (worst) {
			absorb(worst, finding);
		} else {
			index_put(&groups, key, finding);
			findings->items[kept++] = finding;
		}
	}
	findings->count = kept;
	index_free(&groups, NULL);
}

static bool passes(const struct inquiry *inquiry, const struct finding *finding)
{
	const struct rule *rule = &rules[finding->kind];

	return finding->is_certain || inquiry_is_often(inquiry, rule, finding->count) ||
	       (rule->least_ns && finding->lost_ns >= rule->least_ns &&
		finding->lost_ns >= inquiry->duration_ns / 100 * rule->least_pct);
}

static bool has_name(struct party party, const char *comm)
{
	return party.comm && comm && strcmp(party.comm, comm) == 0;
}

/* A burst is worth a finding only if no other says what its program was doing. */
static bool is_explained_burst(const struct findings *all, const struct finding *burst)
{
	for (size_t i = 0; burst->kind == CPU_BURST && i < all->count; i++)
		if (all->items[i]->kind != CPU_BURST &&
		    (has_name(all->items[i]->victim, burst->culprit.comm) ||
		     has_name(all->items[i]->culprit, burst->culprit.comm)))
			return true;
	return false;
}

/* Each layer of a stack times the same wait. `devices` is read when it is first needed. */
static bool is_slow_beneath(const struct finding *cause, const struct finding *symptom,
			    struct block_devices *devices)
{
	if (cause == symptom || cause->kind != DISK_LATENCY || symptom->kind != DISK_LATENCY)
		return false;
	if (!devices->count)
		block_devices_read(devices);
	return block_disk_lies_beneath(devices, cause->disk, symptom->disk);
}

static bool explains(const struct finding *cause, const struct finding *symptom)
{
	bool share_disk = cause->disk && symptom->disk && strcmp(cause->disk, symptom->disk) == 0;

	/* A loop device is a file on another filesystem, so it is slow only at second hand. */
	if (cause->kind == DISK_LATENCY && text_starts_with(cause->disk, "loop"))
		return false;
	if (symptom->kind == DISK_LATENCY && text_starts_with(symptom->disk, "loop") &&
	    (cause->kind == FS_STALL || cause->kind == HUNG))
		return share_disk || party_is(cause->victim, symptom->victim);
	return rules[cause->kind].symptoms >> symptom->kind & 1 &&
	       (share_disk || index_get(&cause->victims, party_key(symptom->victim)));
}

static struct finding *root_of(struct finding *finding)
{
	while (finding->cause)
		finding = finding->cause;
	return finding;
}

/* A cause weighs as much as its worst symptom. */
static void link_causes(struct findings *findings)
{
	struct block_devices devices = { 0 };

	for (size_t i = 0; i < findings->count; i++) {
		struct finding *symptom = findings->items[i];

		for (size_t c = 0; !symptom->cause && c < findings->count; c++) {
			struct finding *cause = findings->items[c];

			/* A trifle does not explain a disaster. */
			if (cause->lost_ns >= symptom->lost_ns / 4 &&
			    (explains(cause, symptom) ||
			     is_slow_beneath(cause, symptom, &devices)) &&
			    root_of(cause) != symptom)
				symptom->cause = cause;
		}
	}
	block_devices_free(&devices);
	for (size_t i = 0; i < findings->count; i++)
		for (struct finding *cause = findings->items[i]->cause; cause; cause = cause->cause)
			if (cause->weight_ns < findings->items[i]->lost_ns)
				cause->weight_ns = findings->items[i]->lost_ns;
}

static void add_symptoms(struct findings *ranked, const struct findings *all,
			 const struct finding *cause)
{
	for (size_t i = 0; i < all->count; i++)
		if (all->items[i]->cause == cause) {
			VECTOR_ADD(*ranked, all->items[i]);
			all->items[i]->rank = ranked->count;
			add_symptoms(ranked, all, all->items[i]);
		}
}

static void mention_the_rest(struct finding *finding)
{
	size_t others = finding_other_victims(finding);

	if (others)
		finding_say(finding, " With %zu other process%s, %s was lost.", others,
			    others == 1 ? "" : "es", show_ns(finding->lost_ns).text);
	else if (finding->lost_ns > finding->first_ns + finding->first_ns / 10)
		finding_say(finding, " It lost %s that way in all.",
			    show_ns(finding->lost_ns).text);
}

struct findings rank_findings(const struct inquiry *inquiry)
{
	struct findings candidates = { 0 }, serious = { 0 }, shown = { 0 }, ranked = { 0 };

	for (size_t i = 0; i < inquiry->findings.count; i++) {
		struct finding *finding = inquiry->findings.items[i];

		finding->weight_ns = finding->first_ns = finding->lost_ns;
		if (finding->victim.comm)
			index_put(&finding->victims, party_key(finding->victim), finding);
		VECTOR_ADD(candidates, finding);
	}
	/* Many short processes of one name are one victim, but many programs' trifles are none. */
	merge(&candidates, true);
	for (size_t i = 0; i < candidates.count; i++)
		if (passes(inquiry, candidates.items[i]))
			VECTOR_ADD(serious, candidates.items[i]);
	merge(&serious, false);
	for (size_t i = 0; i < serious.count; i++)
		if (!is_explained_burst(&serious, serious.items[i])) {
			mention_the_rest(serious.items[i]);
			VECTOR_ADD(shown, serious.items[i]);
		}
	sort_findings(&shown);
	link_causes(&shown);
	sort_findings(&shown);
	add_symptoms(&ranked, &shown, NULL);
	free(candidates.items);
	free(serious.items);
	free(shown.items);
	return ranked;
}
