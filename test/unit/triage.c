#include <stdlib.h>

#include "cmd/triage/ranking.h"
#include "unit.h"

static struct inquiry inquiry;
static struct layout *layout;

static void begin(void)
{
	layout = layout_of_shape(&findings_shape);
	inquiry = (struct inquiry){ .evidence = layout->items[FINDING_EVIDENCE],
				    .duration_ns = 10 * NS_PER_S };
}

static struct finding *add(enum finding_kind kind, const char *subject, pid_t pid, const char *comm,
			   uint64_t lost_ms)
{
	struct finding *finding = inquiry_add(&inquiry, kind, subject);

	finding->victim = (struct party){ .pid = pid, .comm = comm };
	finding->lost_ns = lost_ms * NS_PER_MS;
	finding->disk = kind == FS_STALL || kind == DISK_LATENCY ? xstrdup(subject) : NULL;
	finding_say(finding, "%s", comm);
	return finding;
}

static void check_order(struct finding *const *expected, size_t count)
{
	struct findings ranked = rank_findings(&inquiry);

	ck_assert_uint_eq(ranked.count, count);
	for (size_t i = 0; i < count; i++)
		ck_assert_ptr_eq(ranked.items[i], expected[i]);
	free(ranked.items);
}

static void end(void)
{
	inquiry_free(&inquiry);
	layout_free(layout);
}

TEST(a_cause_takes_the_place_of_its_worst_symptom)
{
	begin();

	struct finding *files = add(FS_STALL, "sda", 1, "db", 3000);
	struct finding *cpu = add(CPU_CONTENTION, "backup", 2, "api", 2000);
	struct finding *disk = add(DISK_LATENCY, "sda", 3, "jbd2", 1000);
	struct finding *other_disk = add(DISK_LATENCY, "sdb", 4, "dd", 1500);

	check_order((struct finding *[]){ disk, files, cpu, other_disk }, 4);
	ck_assert_ptr_eq(files->cause, disk);
	end();
}

TEST(a_small_loss_explains_no_large_one)
{
	begin();

	struct finding *quota = add(CPU_THROTTLED, "/app", 1, "api", 300);
	struct finding *cpu = add(CPU_CONTENTION, "backup", 1, "api", 8000);

	check_order((struct finding *[]){ cpu, quota }, 2);
	end();
}

TEST(one_program_s_small_losses_add_up_and_those_of_many_do_not)
{
	static const char *const daemons[] = { "cron", "sshd", "ntpd", "udevd", "getty", "dbus" };
	struct finding *worst = NULL;

	begin();
	for (int i = 0; i < (int)COUNT_OF(daemons); i++) {
		add(CPU_CONTENTION, "make", 10 + i, daemons[i], 100);
		worst = add(CPU_CONTENTION, "backup", 20 + i, "php", 100 + (uint64_t)i);
	}
	check_order(&worst, 1);
	ck_assert_uint_eq(worst->lost_ns, 615 * NS_PER_MS);
	ck_assert_uint_eq(finding_other_victims(worst), 5);
	end();
}
