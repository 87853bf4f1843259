/* The ranking of candidates. test/rules.bats tests the rules that make them. */
#include <stdlib.h>
#include <string.h>

#include "cmd/triage/ranking.h"
#include "unit.h"

static struct diagnosis diagnosis;
static struct layout *layout;

static void begin(void)
{
	layout = layout_of_shape(&findings_shape);
	diagnosis = (struct diagnosis){ .evidence = layout->items[FINDING_EVIDENCE],
					.duration_ns = 10 * NS_PER_S };
	diagnosis_make(&diagnosis);
}

static struct finding *add(const char *kind, const char *subject, pid_t pid, const char *comm,
			   uint64_t lost_ms)
{
	for (diagnosis.rule = 0; strcmp(rules[diagnosis.rule]->name, kind) != 0;)
		diagnosis.rule++;

	struct finding *finding = diagnosis_add(
		&diagnosis, (struct process_ref){ .pid = pid, .comm = comm }, "%s", subject);

	finding->lost_ns = lost_ms * NS_PER_MS;
	finding_affects_named(finding, subject);
	finding_awaits_named(finding, subject);
	finding_say(finding, "%s", comm);
	return finding;
}

static struct finding *add_call(pid_t caller, pid_t peer, const char *endpoint, uint64_t lost_ms)
{
	struct finding *finding = add("slow_peer", endpoint, caller, "python3", lost_ms);

	finding->awaits_others = true;
	finding_awaits(finding, (struct process_ref){ .pid = peer, .comm = "python3" });
	return finding;
}

static void check_order(struct finding *const *expected, size_t count, size_t leads)
{
	struct ranking ranking = rank_findings(&diagnosis);

	ck_assert_uint_eq(ranking.findings.count, count);
	ck_assert_uint_eq(ranking.leads.count, leads);
	for (size_t i = 0; i < count; i++)
		ck_assert_ptr_eq(ranking.findings.items[i], expected[i]);
	free(ranking.findings.items);
	free(ranking.leads.items);
}

static void end(void)
{
	diagnosis_free(&diagnosis);
	layout_free(layout);
}

TEST(a_cause_takes_the_place_of_its_worst_symptom)
{
	begin();

	struct finding *files = add("fs_stall", "sda", 1, "db", 3000);
	struct finding *cpu = add("cpu_contention", "backup", 2, "api", 2000);
	struct finding *disk = add("disk_latency", "sda", 3, "jbd2", 1000);
	struct finding *other_disk = add("disk_latency", "sdb", 4, "dd", 1500);

	check_order((struct finding *[]){ disk, files, cpu, other_disk }, 4, 0);
	ck_assert_ptr_eq(files->cause, disk);
	end();
}

TEST(a_small_loss_explains_no_large_one)
{
	begin();

	struct finding *quota = add("cpu_throttled", "/app", 1, "api", 300);
	struct finding *cpu = add("cpu_contention", "backup", 1, "api", 8000);

	check_order((struct finding *[]){ cpu, quota }, 2, 0);
	end();
}

TEST(what_others_lost_to_a_cause_explains_nothing_of_its_smallest_victim)
{
	begin();

	struct finding *cpu = add("cpu_contention", "backup", 5, "make", 8000);
	struct finding *call = add_call(1, 2, ":80", 9000);

	add("cpu_contention", "backup", 2, "python3", 600);
	check_order((struct finding *[]){ call, cpu }, 2, 0);
	end();
}

TEST(one_port_in_two_network_namespaces_is_two_incidents)
{
	begin();

	struct finding *one = add("listen_overflow", "127.0.0.1:80", 1, "nginx", 9000);
	struct finding *other = add("listen_overflow", "127.0.0.1:80", 2, "nginx", 8000);

	one->is_conclusive = other->is_conclusive = true;
	other->scope = 7;
	check_order((struct finding *[]){ one, other }, 2, 0);
	end();
}

TEST(one_program_s_small_losses_add_up_and_those_of_many_do_not)
{
	static const char *const daemons[] = { "cron", "sshd", "ntpd", "udevd", "getty", "dbus" };
	struct finding *worst = NULL;

	begin();
	for (int i = 0; i < (int)COUNT_OF(daemons); i++) {
		add("cpu_contention", "make", 10 + i, daemons[i], 100);
		worst = add("cpu_contention", "backup", 20 + i, "php", 100 + (uint64_t)i);
	}
	check_order(&worst, 1, 0);
	ck_assert_uint_eq(worst->lost_ns, 615 * NS_PER_MS);
	ck_assert_uint_eq(finding_other_victims(worst), 5);
	end();
}

TEST(the_deepest_call_of_a_chain_is_first_though_all_have_one_name)
{
	begin();

	struct finding *outer = add_call(1, 2, ":80", 90000), *inner = add_call(3, 4, ":82", 9000);
	struct finding *middle = add_call(2, 3, ":81", 50000);

	outer->is_lead = true;
	check_order((struct finding *[]){ inner, middle, outer }, 3, 0);
	end();
}

TEST(a_lead_explains_nothing_and_stays_apart)
{
	begin();

	struct finding *call = add_call(1, 2, ":80", 9000);

	add("fs_stall", "sda", 2, "python3", 9000)->is_lead = true;
	check_order(&call, 1, 1);
	ck_assert_ptr_null(call->cause);
	end();
}

TEST(the_hog_does_not_speak_for_its_victims)
{
	begin();

	struct finding *victim = add("cpu_contention", "backup", 1, "api", 600);

	add("cpu_contention", "backup", 2, "backup", 30000)->is_self_inflicted = true;
	check_order(&victim, 1, 0);
	end();
}
