#include "cmd/fslat/file_calls.h"

#include <string.h>

#include "system/syscall_table.h"

/* The call as a file operation, as far as that operation is wanted. */
static struct call_form form_of(struct syscall_info call, const bool wants[OPS])
{
	struct call_form form = { .kind = FORM_DESCRIPTORS };

	if (call.wait == SYSWAIT_AIO && call.flags & SYSCALL_BATCHES)
		return (struct call_form){ .kind = FORM_AIO };
	/* Unless the path comes first, the first argument is the folder that it starts from. */
	if (call.flags & SYSCALL_OPENS && wants[OP_OPEN])
		return (struct call_form){ FORM_OPEN, OP_OPEN, call.path, call.path != 1 };
	if (call.flags & SYSCALL_SYNCS) {
		form.op = OP_FSYNC;
		form.first = wants[OP_FSYNC];
	} else if (call.subsystem == SUBSYSTEM_BY_FD && !(call.flags & SYSCALL_SOCKET)) {
		form.op = call.read_fd ? OP_READ : OP_WRITE;
		form.first = !wants[form.op] ? 0 : call.read_fd ? call.read_fd : call.write_fd;
		form.second = call.read_fd && wants[OP_WRITE] ? call.write_fd : 0;
	}
	return form.first || form.second ? form : (struct call_form){ .kind = FORM_IGNORED };
}

/*
 * The fs layer knows a call only if the call began before its hooks. A second call could pass for
 * the first still going on, unless each one is sure to reach a hook, as a plain read, write or
 * fsync is.
 */
static bool always_reaches_filesystem(struct syscall_info call)
{
	return call.subsystem == SUBSYSTEM_BY_FD && !(call.read_fd && call.write_fd);
}

void file_calls_fill(__u32 forms[SYSCALL_SLOTS], const bool wants[OPS], enum layer layer)
{
	for (__u32 slot = 0; slot < SYSCALL_SLOTS; slot++) {
		struct syscall_info call = syscall_info(syscall_in_slot(slot));
		struct call_form form = form_of(call, wants);

		if (layer == LAYER_SYSCALL || always_reaches_filesystem(call))
			memcpy(&forms[slot], &form, sizeof(form));
	}
}
