#include "cmd/fslat/fentry.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader/loader.h"
#include "cmd/fslat/kernel_functions.h"
#include "system/priority.h"

#define MOST_HELPER_THREADS 7
#define ENOTSUPP 524 /* the kernel's own, which glibc has no text for */

/* libbpf's callbacks take no context, so this is global. It is of the object being loaded. */
static struct fentry_hooks *preparing;

/* Keeps the relocated program, and leaves libbpf a stand-in that is never attached. */
static int keep_template(struct bpf_program *program, struct bpf_prog_load_opts *options, long end)
{
	struct program_copy *template = &preparing->templates[end];
	int result = program_copy_take(template, program, options);

	template->options.expected_attach_type =
		end == AT_EXIT ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY;
	return result;
}

__attribute__((constructor)) static void take_over_templates(void)
{
	for (int end = 0; end < FENTRY_ENDS; end++) {
		LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .cookie = end,
			    .prog_prepare_load_fn = keep_template);

		libbpf_register_prog_handler(end == AT_EXIT ? FEXIT_SECTION : FENTRY_SECTION,
					     BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &handler);
	}
}

void fentry_prepare(struct fentry_hooks *hooks, struct bpf_program *entry, struct bpf_program *exit)
{
	preparing = hooks;
	bpf_program__set_autoload(entry, true);
	bpf_program__set_autoload(exit, true);
	bpf_program__set_autoattach(entry, false);
	bpf_program__set_autoattach(exit, false);
}

static void set_constant(struct bpf_insn *code, size_t length, uint64_t constant)
{
	for (size_t i = 0; i + 1 < length; i++)
		if (code[i].code == (BPF_LD | BPF_IMM | BPF_DW) &&
		    (uint32_t)code[i].imm == (uint32_t)FENTRY_PLACEHOLDER &&
		    (uint32_t)code[i + 1].imm == FENTRY_PLACEHOLDER >> 32) {
			code[i].imm = (int32_t)constant;
			code[i + 1].imm = (int32_t)(constant >> 32);
		}
}

/* Returns a descriptor, or a negative errno. `log` may be NULL. */
static int load_copy(const struct program_copy *template, const struct fentry_target *target,
		     char *log)
{
	struct program_copy copy = *template;

	copy.code = memcpy(xcalloc(copy.length, sizeof(*copy.code)), template->code,
			   copy.length * sizeof(*copy.code));
	set_constant(copy.code, copy.length, target->constant);
	copy.options.attach_btf_id = target->btf_id;
	copy.options.attach_btf_obj_fd = (uint32_t)target->module_btf;

	int result = program_copy_load(&copy, log);

	free(copy.code);
	return result;
}

struct loading {
	struct fentry_hooks *hooks;
	atomic_size_t next;
	atomic_bool failed;
};

static void *load_copies(void *argument)
{
	struct loading *loading = argument;
	struct fentry_hooks *hooks = loading->hooks;

	for (size_t job;
	     !loading->failed && (job = loading->next++) < FENTRY_ENDS * hooks->targets.count;) {
		struct fentry_target *target = &hooks->targets.items[job / FENTRY_ENDS];
		size_t end = job % FENTRY_ENDS;

		target->programs[end] = load_copy(&hooks->templates[end], target, NULL);
		if (target->programs[end] < 0)
			loading->failed = true;
	}
	return NULL;
}

/* The verifier goes through every copy, so the CPUs share them. */
static void load_in_parallel(struct fentry_hooks *hooks)
{
	struct loading loading = { .hooks = hooks };
	pthread_t threads[MOST_HELPER_THREADS];
	long cpus = sysconf(_SC_NPROCESSORS_ONLN), count = 0;

	while (count < MOST_HELPER_THREADS && count + 1 < cpus &&
	       thread_start(&threads[count], load_copies, &loading) == 0)
		count++;
	load_copies(&loading);
	while (count > 0)
		pthread_join(threads[--count], NULL);
}

static bool is_shortage(int negative_errno)
{
	return negative_errno == -EMFILE || negative_errno == -ENFILE || negative_errno == -ENOMEM;
}

/* Other programs have loaded by now, so not even EPERM means that a capability is missing. */
static int fail_refused(const struct fentry_target *target, int result, struct error *error)
{
	if (is_shortage(result))
		return fail_in_kernel(error, "set up fentry", result);
	return fail(error, STATUS_UNSUPPORTED, "this kernel refuses fentry and fexit on %s: %s",
		    target->name, strerror(result == -ENOTSUPP ? ENOTSUP : -result));
}

static int fail_to_load(const struct fentry_hooks *hooks, const struct fentry_target *target,
			int end, bool verbose, struct error *error)
{
	int result = target->programs[end];

	if (verbose) {
		char *log = xcalloc(VERIFIER_LOG_BYTES, 1);
		int fd = load_copy(&hooks->templates[end], target, log);

		if (fd >= 0)
			close(fd);
		fputs(log, stderr);
		free(log);
	}
	return fail_refused(target, result, error);
}

static int open_module(struct fentry_target *target, struct error *error)
{
	target->module_btf = target->module ? module_btf_open(target->module) : 0;
	if (target->module_btf == -EPERM)
		return fail(error, STATUS_DENIED,
			    "not permitted: fentry in the module %s needs CAP_SYS_ADMIN",
			    target->module);
	return target->module_btf < 0 ? fail_refused(target, target->module_btf, error) : 0;
}

static void close_opened(int *fd)
{
	if (*fd > 0)
		close(*fd);
	*fd = 0;
}

int fentry_attach(struct fentry_hooks *hooks, bool verbose, struct error *error)
{
	struct fentry_target *first = hooks->targets.items, *last = first + hooks->targets.count;

	for (struct fentry_target *target = first; target < last; target++)
		if (open_module(target, error))
			return -1;
	load_in_parallel(hooks);
	for (struct fentry_target *target = first; target < last; target++) {
		for (int end = 0; end < FENTRY_ENDS; end++)
			if (target->programs[end] < 0)
				return fail_to_load(hooks, target, end, verbose, error);
		close_opened(&target->module_btf);
	}
	for (struct fentry_target *target = first; target < last; target++)
		for (int end = 0; end < FENTRY_ENDS; end++) {
			target->links[end] = bpf_raw_tracepoint_open(NULL, target->programs[end]);
			if (target->links[end] < 0)
				return fail_refused(target, target->links[end], error);
		}
	fentry_take_skipped(hooks);
	return 0;
}

uint64_t fentry_take_skipped(struct fentry_hooks *hooks)
{
	uint64_t before = hooks->skipped;

	hooks->skipped = 0;
	for (size_t i = 0; i < hooks->targets.count; i++)
		for (int end = 0; end < FENTRY_ENDS; end++) {
			struct bpf_prog_info info = { 0 };
			uint32_t size = sizeof(info);

			bpf_obj_get_info_by_fd(hooks->targets.items[i].programs[end], &info, &size);
			hooks->skipped += info.recursion_misses;
		}
	return hooks->skipped - before;
}

void fentry_free(struct fentry_hooks *hooks)
{
	for (size_t i = 0; i < hooks->targets.count; i++) {
		struct fentry_target *target = &hooks->targets.items[i];

		for (int end = 0; end < FENTRY_ENDS; end++) {
			close_opened(&target->links[end]);
			close_opened(&target->programs[end]);
		}
		close_opened(&target->module_btf);
	}
	for (int end = 0; end < FENTRY_ENDS; end++)
		free(hooks->templates[end].code);
	free(hooks->targets.items);
}
