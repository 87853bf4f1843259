#include <string.h>

#include "base/memory.h"
#include "system/syscall_table.h"
#include "unit.h"

TEST(a_call_is_the_same_under_each_of_its_names)
{
	static const char *const aliases[][2] = {
		{ "sync_file_range", "sync_file_range2" },
		{ "sync_file_range", "arm_sync_file_range" },
		{ "fadvise64", "arm_fadvise64_64" },
		{ "recvmmsg", "recvmmsg_time64" },
		{ "futex", "futex_time64" },
		{ "read", "preadv2" },
	};

	for (size_t i = 0; i < COUNT_OF(aliases); i++) {
		struct syscall_info call = syscall_info_by_name(aliases[i][0]);
		struct syscall_info alias = syscall_info_by_name(aliases[i][1]);

		ck_assert_uint_ne(call.wait, SYSWAIT_UNKNOWN);
		ck_assert_mem_eq(&call, &alias, sizeof(call));
	}
}

TEST(a_call_that_moves_data_takes_a_descriptor_first)
{
	static struct syscall_info table[SYSCALL_SLOTS];
	int movers = 0;

	syscall_table_fill(table);
	for (int slot = 0; slot < SYSCALL_SLOTS; slot++)
		if (table[slot].read_fd || table[slot].write_fd) {
			ck_assert(table[slot].flags & SYSCALL_TAKES_FD);
			ck_assert((table[slot].read_fd == 1) != (table[slot].write_fd == 1));
			movers++;
		}
	ck_assert_int_ge(movers, 20);
	ck_assert_uint_eq(table[SYSCALL_SLOTS - 1].wait, SYSWAIT_UNKNOWN);
}
