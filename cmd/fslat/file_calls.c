#include "cmd/fslat/file_calls.h"

#include <string.h>

#include "base/memory.h"
#include "system/syscall_names.h"

/* By name, so that it holds in every ABI. */
static const struct {
	const char *name;
	struct call_form form;
} calls[] = {
	{ "read", { FORM_DESCRIPTORS, OP_READ, 1, 0 } },
	{ "readv", { FORM_DESCRIPTORS, OP_READ, 1, 0 } },
	{ "pread64", { FORM_DESCRIPTORS, OP_READ, 1, 0 } },
	{ "preadv", { FORM_DESCRIPTORS, OP_READ, 1, 0 } },
	{ "preadv2", { FORM_DESCRIPTORS, OP_READ, 1, 0 } },
	{ "write", { FORM_DESCRIPTORS, OP_WRITE, 1, 0 } },
	{ "writev", { FORM_DESCRIPTORS, OP_WRITE, 1, 0 } },
	{ "pwrite64", { FORM_DESCRIPTORS, OP_WRITE, 1, 0 } },
	{ "pwritev", { FORM_DESCRIPTORS, OP_WRITE, 1, 0 } },
	{ "pwritev2", { FORM_DESCRIPTORS, OP_WRITE, 1, 0 } },
	{ "sendfile", { FORM_DESCRIPTORS, OP_READ, 2, 1 } },
	{ "sendfile64", { FORM_DESCRIPTORS, OP_READ, 2, 1 } },
	{ "splice", { FORM_DESCRIPTORS, OP_READ, 1, 3 } },
	{ "copy_file_range", { FORM_DESCRIPTORS, OP_READ, 1, 3 } },
	{ "fsync", { FORM_DESCRIPTORS, OP_FSYNC, 1, 0 } },
	{ "fdatasync", { FORM_DESCRIPTORS, OP_FSYNC, 1, 0 } },
	{ "sync_file_range", { FORM_DESCRIPTORS, OP_FSYNC, 1, 0 } },
	{ "arm_sync_file_range", { FORM_DESCRIPTORS, OP_FSYNC, 1, 0 } },
	{ "syncfs", { FORM_DESCRIPTORS, OP_FSYNC, 1, 0 } },
	{ "open", { FORM_OPEN, OP_OPEN, 1, 0 } },
	{ "creat", { FORM_OPEN, OP_OPEN, 1, 0 } },
	{ "openat", { FORM_OPEN, OP_OPEN, 2, 1 } },
	{ "openat2", { FORM_OPEN, OP_OPEN, 2, 1 } },
	{ "open_by_handle_at", { FORM_OPEN, OP_OPEN, 0, 1 } },
	{ "io_submit", { FORM_AIO, 0, 0, 0 } },
};

static struct call_form wanted_part(const bool wants[OPS], struct call_form form)
{
	if (form.kind == FORM_DESCRIPTORS) {
		form.first = wants[form.op] ? form.first : 0;
		form.second = wants[OP_WRITE] ? form.second : 0;
	}
	if (form.kind == FORM_OPEN ? !wants[OP_OPEN]
				   : form.kind == FORM_DESCRIPTORS && !form.first && !form.second)
		form.kind = FORM_IGNORED;
	return form;
}

static struct call_form form_of(const bool wants[OPS], const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(calls); i++)
		if (strcmp(calls[i].name, name) == 0)
			return wanted_part(wants, calls[i].form);
	return (struct call_form){ .kind = FORM_IGNORED };
}

/*
 * The fs layer knows a call only if the call began before its hooks. A second call could pass for
 * the first still going on, unless each one is sure to reach a hook.
 */
static bool always_reaches_filesystem(const char *name, struct call_form form)
{
	return form.kind == FORM_DESCRIPTORS &&
	       (strstr(name, "read") || strstr(name, "write") || strcmp(name, "fsync") == 0 ||
		strcmp(name, "fdatasync") == 0);
}

void file_calls_fill(__u32 forms[ABI_COUNT * SYSCALL_NUMBERS], const bool wants[OPS],
		     enum layer layer)
{
	for (uint32_t abi = 0; abi < ABI_COUNT; abi++)
		for (int n = 0; n < SYSCALL_NUMBERS; n++) {
			const char *name = syscall_known_name((struct syscall_id){ n, abi });
			struct call_form form = form_of(wants, name);

			if (layer == LAYER_SYSCALL || always_reaches_filesystem(name, form))
				memcpy(&forms[abi * SYSCALL_NUMBERS + (uint32_t)n], &form,
				       sizeof(form));
		}
}
