#include <sys/mman.h>
#include <unistd.h>

#include "system/syscall_table.h"
#include "cmd/account/parts.h"
#include "cmd/account/usdt.h"
#include "base/index.h"
#include "include/rztool.h"
#include "unit.h"

TEST(an_index_finds_what_remains_after_removals)
{
	bool present[200] = { 0 };
	struct index index = { 0 };

	for (int step = 0; step < 20000; step++) {
		uint64_t key = random_below(COUNT_OF(present));

		ck_assert_ptr_eq(index_get(&index, key), present[key] ? &present[key] : NULL);
		present[key] = random_below(2);
		if (present[key])
			index_put(&index, key, &present[key]);
		else
			index_remove(&index, key);
	}
	index_free(&index, NULL);
}

TEST(calls_with_like_names_have_their_own_subsystems)
{
	static const char *const expected[][2] = {
		{ "newfstatat", "filesystem" },  { "statx", "filesystem" },
		{ "msync", "filesystem" },       { "cachestat", "filesystem" },
		{ "utimensat", "filesystem" },   { "clock_gettime", "other" },
		{ "mq_unlink", "other" },        { "pidfd_open", "other" },
		{ "futex_waitv", "locks" },      { "epoll_pwait2", "sleep" },
		{ "epoll_ctl", "other" },        { "accept4", "network" },
		{ "process_madvise", "memory" }, { "io_getevents", "block" },
	};

	for (size_t i = 0; i < COUNT_OF(expected); i++)
		ck_assert_str_eq(subsystem_names[syscall_info_by_name(expected[i][0]).subsystem],
				 expected[i][1]);
}

TEST(operands_that_cannot_be_followed_are_refused)
{
	static const char *const refused[] = {
		"",       "8",          "8@",           "3@%rdi",
		"8@%ah",  "8@%rdi,",    "8@name(%rip)", "8@(%rax,%rbx,8)",
		"8@[x0",  "8@[x0, x1]", "8@x31",        "-264@%rdi",
		"8@(%rax"
	};
	struct operand operand;

	for (size_t i = 0; i < COUNT_OF(refused); i++)
		ck_assert_msg(!operand_parse(refused[i], &operand), "%s", refused[i]);
}

TEST(marks_are_found_in_this_program_and_damage_is_survived)
{
	struct elf_marks marks = { 0 };
	FILE *self = fopen("/proc/self/exe", "re");

	rztool_begin("unit", 1);
	rztool_end(1);
	ck_assert_ptr_nonnull(self);
	elf_marks_read(&marks, fileno(self));
	ck_assert_uint_eq(marks.sites.count, 2);
	ck_assert(marks.sites.items[0].is_like_call && marks.sites.items[1].is_like_call);
	elf_marks_free(&marks);

	char head[4096];
	int copy = memfd_create("cut", 0);

	ck_assert_uint_eq(fread(head, 1, sizeof(head), self), sizeof(head));
	for (int round = 0; round < 300; round++) {
		marks = (struct elf_marks){ 0 };
		head[16 + random_below(256)] = (char)random_u64();
		ck_assert_int_eq(pwrite(copy, head, sizeof(head), 0), sizeof(head));
		elf_marks_read(&marks, copy);
		ck_assert_uint_eq(marks.sites.count, 0);
		elf_marks_free(&marks);
	}
	close(copy);
	fclose(self);
}
