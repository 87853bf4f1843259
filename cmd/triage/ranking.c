/*
 * The steps, in order:
 *
 * 1. Candidates of one kind, subject and program are added up, and must pass the rule's thresholds.
 *    So many short processes of one name are one victim, but many programs' small losses are none.
 * 2. What passes is merged by kind and subject, and the worst victim stands for the rest.
 * 3. Each is linked to its cause. A lead that a finding explains becomes its symptom.
 * 4. With a target, only the findings of its victims stay, with all their causes.
 * 5. A cause ranks as high as its worst symptom.
 */
#include "cmd/triage/ranking.h"

#include <stdlib.h>
#include <string.h>

#include "cmd/triage/chains.h"

/* A cause must have cost the awaited program this fraction of its symptom's loss, up to a window.
 */
#define LEAST_CAUSE_FRACTION 4

/* Only this many of the worst are tried as causes, since each is tried for every finding. */
#define MOST_CAUSES 500

static size_t count_kinds(const char *const *kinds)
{
	size_t count = 0;

	while (kinds && kinds[count])
		count++;
	return count;
}

static int worst_first(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left,
			     *b = *(struct finding *const *)right;
	int order = COMPARE(b->weight_ns, a->weight_ns);

	/* Outages weigh the same, and the kind that can explain more is the likelier root. */
	if (!order)
		order = COMPARE(count_kinds(b->symptoms), count_kinds(a->symptoms));
	if (!order)
		order = COMPARE(b->lost_ns, a->lost_ns);
	if (!order)
		order = COMPARE(b->count, a->count);
	return order ? order : strcmp(a->summary, b->summary);
}

static int most_representative_first(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left,
			     *b = *(struct finding *const *)right;
	int order = COMPARE(b->is_in_target, a->is_in_target);

	if (!order)
		order = COMPARE(a->is_lead, b->is_lead);
	if (!order)
		order = COMPARE(a->is_self_inflicted, b->is_self_inflicted);
	return order ? order : worst_first(left, right);
}

static void sort_findings(struct findings *findings, int (*compare)(const void *, const void *))
{
	sort_items(findings->items, findings->count, sizeof(struct finding *), compare);
}

static void weigh(struct finding *finding)
{
	uint64_t window = finding->diagnosis->duration_ns;

	finding->weight_ns = finding->is_outage ? MAX(finding->lost_ns, window)
			     : finding->rule->ranks_below_outages
				     ? MIN(finding->lost_ns, window - 1)
				     : finding->lost_ns;
}

/* Each key keeps the candidate, among those that have it, whose program lost most. */
static void add_keys(struct index *into, const struct index *from)
{
	for (size_t i = 0; i < from->size; i++) {
		struct finding *added = from->slots[i].value;
		const struct finding *known = added ? index_get(into, from->slots[i].key) : NULL;

		if (added && (!known || added->program_ns > known->program_ns))
			index_put(into, from->slots[i].key, added);
	}
}

static void add_links(struct links *into, const struct links *from)
{
	add_keys(&into->exact, &from->exact);
	add_keys(&into->programs, &from->programs);
	add_keys(&into->names, &from->names);
}

static void claim_keys(struct index *keys, struct finding *finding)
{
	for (size_t i = 0; i < keys->size; i++)
		if (keys->slots[i].value)
			keys->slots[i].value = finding;
}

/* For when the candidates of each program have been added up. */
static void settle_program(struct finding *finding)
{
	finding->program_ns = finding->lost_ns;
	claim_keys(&finding->affected.exact, finding);
	claim_keys(&finding->affected.programs, finding);
	claim_keys(&finding->affected.names, finding);
}

/* Whether something that is awaited was affected, in a program that lost at least that much. */
static bool is_affected(const struct index *affected, const struct index *awaited,
			uint64_t least_ns)
{
	for (size_t i = 0; i < awaited->size; i++) {
		const struct finding *part =
			awaited->slots[i].value ? index_get(affected, awaited->slots[i].key) : NULL;

		if (part && part->program_ns >= least_ns)
			return true;
	}
	return false;
}

static void absorb(struct finding *into, const struct finding *from)
{
	add_links(&into->affected, &from->affected);
	add_links(&into->awaited, &from->awaited);
	/* What is certain outside the target is as certain for a victim within it. */
	into->is_lead &= from->is_lead;
	if (into->is_in_target != from->is_in_target)
		return;
	add_keys(&into->victims, &from->victims);
	into->lost_ns += from->lost_ns;
	into->count += from->count;
	into->is_conclusive |= from->is_conclusive;
	into->is_outage |= from->is_outage;
	weigh(into);
}

static void merge(struct findings *findings, bool keeps_programs_apart)
{
	struct index groups = { 0 };
	size_t kept = 0;

	sort_findings(findings, most_representative_first);
	for (size_t i = 0; i < findings->count; i++) {
		struct finding *finding = findings->items[i];
		uint64_t key =
			hash_text(hash_text(finding->scope, finding->rule->name), finding->subject);

		if (keeps_programs_apart)
			key = hash_word(hash_text(key, or_else(finding->victim.comm, "")),
					2U * finding->is_in_target + finding->is_lead);

		struct finding *representative = index_get(&groups, key);

		if (representative) {
			absorb(representative, finding);
		} else {
			index_put(&groups, key, finding);
			findings->items[kept++] = finding;
		}
	}
	findings->count = kept;
	index_free(&groups, NULL);
}

static void keep_if(struct findings *findings, bool (*is_kept)(const struct finding *))
{
	size_t kept = 0;

	for (size_t i = 0; i < findings->count; i++)
		if (is_kept(findings->items[i]))
			findings->items[kept++] = findings->items[i];
	findings->count = kept;
}

static bool passes_thresholds(const struct finding *finding)
{
	const struct rule *rule = finding->rule;

	return finding->is_conclusive || is_often(finding->diagnosis, rule, finding->count) ||
	       (rule->least_ns && finding->lost_ns >= rule->least_ns &&
		is_share(finding->diagnosis, finding->lost_ns, rule->least_pct));
}

static bool can_cause(const struct finding *cause, const struct finding *symptom, bool by_program)
{
	uint64_t least_ns = cause->is_outage || cause->is_untimed
				    ? 0
				    : MIN(symptom->weight_ns, cause->diagnosis->duration_ns) /
					      LEAST_CAUSE_FRACTION;
	const char *const *kind = cause->symptoms;

	while (kind && *kind && strcmp(*kind, symptom->rule->name) != 0)
		kind++;
	if (!kind || !*kind || cause->is_lead ||
	    text_is(chain_root(symptom->chain), "activity",
		    or_else(cause->rule->unrelated_roots, "")))
		return false;
	for (const struct finding *above = cause; above; above = above->cause)
		if (above == symptom)
			return false;
	if (by_program)
		return is_affected(&cause->affected.programs, &symptom->awaited.programs, least_ns);
	return is_affected(&cause->affected.exact, &symptom->awaited.exact, least_ns) ||
	       ((!cause->scope || !symptom->scope || cause->scope == symptom->scope) &&
		is_affected(&cause->affected.names, &symptom->awaited.names, least_ns));
}

/* Of several causes, the one that can explain least is the nearest. */
static void link_causes(const struct findings *findings, bool by_program)
{
	for (size_t i = 0; i < findings->count; i++) {
		struct finding *symptom = findings->items[i], *nearest = NULL;

		for (size_t c = 0; !symptom->cause && c < MIN(findings->count, MOST_CAUSES); c++) {
			struct finding *cause = findings->items[c];

			if (can_cause(cause, symptom, by_program) &&
			    (!nearest ||
			     count_kinds(cause->symptoms) < count_kinds(nearest->symptoms)))
				nearest = cause;
		}
		if (nearest)
			symptom->cause = nearest;
	}
}

static void pass_up_to_causes(const struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++) {
		struct finding *symptom = findings->items[i];

		symptom->is_lead &= !symptom->cause;
		for (struct finding *cause = symptom->cause; cause && symptom->is_in_target;
		     cause = cause->cause) {
			cause->weight_ns = MAX(cause->weight_ns, symptom->weight_ns);
			cause->is_in_target = true;
		}
	}
}

static bool concerns_target(const struct finding *finding)
{
	return finding->is_in_target;
}

/* A finding that gives way is left out if another already says what its program was doing. */
static bool is_superseded(const struct findings *all, const struct finding *finding)
{
	for (size_t i = 0; finding->gives_way && !finding->cause && i < all->count; i++) {
		const struct finding *other = all->items[i];

		if (!other->gives_way && (!other->is_lead || finding->is_lead) &&
		    (same_name(other->victim, finding->culprit) ||
		     same_name(other->culprit, finding->culprit)))
			return true;
	}
	return false;
}

static void mention_the_rest(struct finding *finding)
{
	size_t others = finding_other_victims(finding);

	if (others && (finding->is_untimed || finding->lost_ns == finding->worst_ns))
		finding_say(finding, " It also hit %zu other process%s.", others,
			    others == 1 ? "" : "es");
	else if (others)
		finding_say(finding, " With %zu other process%s, %s was lost.", others,
			    others == 1 ? "" : "es", show_ns(finding->lost_ns).text);
	else if (finding->lost_ns > finding->worst_ns + finding->worst_ns / 10)
		finding_say(finding, " It lost %s that way in all.",
			    show_ns(finding->lost_ns).text);
}

static void add_with_symptoms(struct findings *ranked, const struct findings *all,
			      struct finding *finding)
{
	size_t position = ranked->count;

	VECTOR_ADD(*ranked, finding);
	finding->rank = ranked->count;
	for (size_t i = 0; i < all->count; i++)
		if (all->items[i]->cause == finding)
			add_with_symptoms(ranked, all, all->items[i]);
	while (!finding->cause && ++position < ranked->count)
		if (*ranked->items[position]->waiter.text && !*finding->waiter.text &&
		    (ranked->items[position]->is_self_inflicted ||
		     !same_process(ranked->items[position]->victim, finding->victim))) {
			finding_say(finding, " That holds up %s.",
				    ranked->items[position]->waiter.text);
			break;
		}
}

static void prepare(struct finding *finding)
{
	struct process_ref victim = finding->victim;

	finding->worst_ns = finding->lost_ns;
	finding->is_in_target |= is_in_target(finding->diagnosis, victim);
	weigh(finding);
	finding_affects(finding, victim);
	if (!finding->awaits_others)
		finding_awaits(finding, victim);
	if (victim.comm)
		index_put(&finding->victims, hash_text((uint64_t)victim.pid, victim.comm), finding);
}

struct ranking rank_findings(const struct diagnosis *diagnosis)
{
	struct findings all = { 0 };
	struct ranking ranking = { 0 };

	for (size_t i = 0; i < diagnosis->findings.count; i++) {
		prepare(diagnosis->findings.items[i]);
		VECTOR_ADD(all, diagnosis->findings.items[i]);
	}
	merge(&all, true);
	keep_if(&all, passes_thresholds);
	for (size_t i = 0; i < all.count; i++)
		settle_program(all.items[i]);
	merge(&all, false);
	sort_findings(&all, worst_first);
	link_causes(&all, false);
	link_causes(&all, true);
	pass_up_to_causes(&all);
	keep_if(&all, concerns_target);
	sort_findings(&all, worst_first);
	for (size_t i = 0; i < all.count; i++)
		mention_the_rest(all.items[i]);
	for (size_t i = 0; i < all.count; i++)
		if (!all.items[i]->cause && !is_superseded(&all, all.items[i]))
			add_with_symptoms(all.items[i]->is_lead ? &ranking.leads
								: &ranking.findings,
					  &all, all.items[i]);
	free(all.items);
	return ranking;
}
