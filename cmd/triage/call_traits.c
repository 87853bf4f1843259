#include "cmd/triage/call_traits.h"

#include "system/syscall_table.h"
#include "bpf/triage/abi.h"

uint16_t call_traits(const char *name)
{
	struct syscall_info call = syscall_info_by_name(name);
	bool has_fd = call.flags & SYSCALL_TAKES_FD;
	bool transfers = call.wait == SYSWAIT_DESCRIPTOR && (call.read_fd || call.write_fd);
	unsigned int traits = call.flags & SYSCALL_EXECS ? 0 : call.path;

	if (call.wait == SYSWAIT_FILE && !traits)
		traits |= has_fd ? CALL_USES_DESCRIPTOR : CALL_WORKS_ON_FILES;
	if (transfers && !(call.flags & SYSCALL_SOCKET) && !(call.read_fd && call.write_fd))
		traits |= CALL_USES_DESCRIPTOR;
	if (transfers || call.wait == SYSWAIT_CONNECT)
		traits |= CALL_AWAITS_PEER;
	if (call.wait == SYSWAIT_FILE_LOCK)
		traits |= CALL_LOCKS | CALL_AWAITS_PEER;
	if (call.wait == SYSWAIT_FUTEX)
		traits |= CALL_IS_FUTEX | (call.timeout == 5 ? CALL_TIMEOUT_IS_FIFTH : 0);
	return (uint16_t)(traits | (call.flags & SYSCALL_OPENS && call.path ? CALL_OPENS : 0) |
			  (call.flags & SYSCALL_FORKS ? CALL_FORKS : 0) |
			  (call.flags & SYSCALL_IDLE ? CALL_IS_IDLE : 0) |
			  (call.flags & SYSCALL_OFTEN_FAILS ? CALL_OFTEN_FAILS : 0));
}
