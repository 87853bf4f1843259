#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "system/file.h"
#include "cmd/threads/archive.h"
#include "cmd/threads/recorder.h"
#include "unit.h"

#define NEW_YEAR_NS (UINT64_C(1798761600) * NS_PER_S) /* 2027 */

static void record(struct recorder *recorder, uint64_t time_ns)
{
	const struct thread_snapshot thread = { .pid = 7,
						.tid = 8,
						.process = "api",
						.comm = "api",
						.state = STATE_DISK,
						.call.number = -1,
						.kstack = "root;leaf",
						.kstack_id = 1 };
	struct error error;

	recorder_start_sample(recorder, time_ns, NS_PER_S);
	ck_assert(recorder_add(recorder, &thread));
	ck_assert_int_eq(recorder_end_sample(recorder, 0, &error), 0);
}

/* Returns what follows the header, and removes the file. */
static const char *take_file(char text[1024], const char *name)
{
	ck_assert_int_gt(file_read(text, 1024, "%s", name), 0);
	unlink(name);
	return strchr(text, '\n') + 1;
}

/* Checks that its one stack is there once, and returns the id. */
static uint64_t take_stack(const char *name)
{
	char text[1024], *rest;
	uint64_t id = strtoull(take_file(text, name), &rest, 16);

	ck_assert_str_eq(rest, ",\"root;leaf\"\r\n");
	return id;
}

TEST(each_hour_has_its_own_files_and_stack_ids)
{
	char folder[] = "/tmp/rztool-test.XXXXXX", text[1024];
	struct error error;

	ck_assert(mkdtemp(folder) && chdir(folder) == 0);

	struct recorder *recorder = recorder_open(".", NEW_YEAR_NS - 1, &error);

	ck_assert(recorder);
	record(recorder, NEW_YEAR_NS - NS_PER_S);
	record(recorder, NEW_YEAR_NS);
	/* The clock is set back. */
	record(recorder, NEW_YEAR_NS - 1);
	ck_assert_int_eq(recorder_finish(recorder, &error), 0);
	recorder_free(recorder);

	unsigned long long old = take_stack("stacks-2026-12-31T23.csv");
	unsigned long long new = take_stack("stacks-2027-01-01T00.csv");
	char wanted[1024];

	ck_assert_uint_ne(old, new);
	snprintf(wanted, sizeof(wanted),
		 "2026-12-31T23:59:59.000Z,1000000000,7,8,api,api,,,,,disk,,,,%016llx\r\n"
		 "2026-12-31T23:59:59.999Z,1000000000,7,8,api,api,,,,,disk,,,,%016llx\r\n",
		 old, old);
	ck_assert_str_eq(take_file(text, "samples-2026-12-31T23.csv"), wanted);
	snprintf(wanted, sizeof(wanted),
		 "2027-01-01T00:00:00.000Z,1000000000,7,8,api,api,,,,,disk,,,,%016llx\r\n", new);
	ck_assert_str_eq(take_file(text, "samples-2027-01-01T00.csv"), wanted);
	ck_assert_int_eq(rmdir(folder), 0);
}
