#include "system/syscall_names.h"

#include <stddef.h>
#include <stdio.h>

#if defined(__x86_64__)
static const char *const abi_names[ABI_COUNT] = { "x86_64", "i386", "x32" };
#include "system/syscall_table_x86.inc"
#elif defined(__aarch64__)
static const char *const abi_names[ABI_COUNT] = { "aarch64", "arm" };
#include "system/syscall_table_arm64.inc"
#else
#error "rztool knows the system calls of x86-64 and arm64 only"
#endif

const char *syscall_abi_name(unsigned int abi)
{
	return abi < ABI_COUNT ? abi_names[abi] : NULL;
}

const char *syscall_known_name(struct syscall_id call)
{
	if (call.abi >= ABI_COUNT || call.number < 0 || call.number >= SYSCALL_NUMBERS)
		return NULL;
	return syscall_names[call.abi][call.number];
}

struct word syscall_name(struct syscall_id call)
{
	const char *name = syscall_known_name(call);
	struct word word;

	if (name)
		snprintf(word.text, sizeof(word.text), "%s", name);
	else
		snprintf(word.text, sizeof(word.text), "syscall_%d", call.number);
	return word;
}
