/*
 * Loading a BPF object quickly and in little memory.
 *
 * For each object libbpf would copy and index the kernel's BTF, and search its 130,000 types for
 * every hook and every struct. Here one pass finds the hooks' ids, which section handlers pass to
 * the kernel, and libbpf relocates against an excerpt that has only the types in use. The handlers
 * also let verify.c run the verifier in parallel.
 */
#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "loader/btf_query.h"
#include "loader/hook_timer.h"
#include "loader/internal.h"
#include "loader/open.h"
#include "system/descriptors.h"
#include "system/file.h"

static const struct hook_kind {
	const char *section;
	const char *type_prefix;
	unsigned int btf_kind;
	enum bpf_attach_type attach_type;
} hook_kinds[] = {
	{ "tp_btf/", "btf_trace_", BTF_KIND_TYPEDEF, BPF_TRACE_RAW_TP },
	{ "iter/", "bpf_iter_", BTF_KIND_FUNC, BPF_TRACE_ITER },
};

struct hook {
	const struct bpf_program *program;
	const struct bpf_object *object;
	const struct hook_kind *kind;
	char type_name[96];
	uint32_t id;
	struct verification *verification;
};

/* libbpf's callbacks take no context, so this is global. It is of the object being loaded. */
static struct {
	FILE *excerpt;
	struct word excerpt_path;
	struct hook hooks[MAX_HOOKS];
	size_t hook_count;
	bool in_turn;
	bool defers;
} loading;

static struct {
	void (*work)(void *context);
	void *context;
} meanwhile;

void loader_while_verifying(void (*work)(void *context), void *context)
{
	meanwhile.work = work;
	meanwhile.context = context;
}

static int set_hook_id(struct bpf_program *program, struct bpf_prog_load_opts *options, long unused)
{
	(void)unused;
	options->attach_prog_fd = 0;
	for (size_t i = 0; i < loading.hook_count; i++) {
		struct hook *hook = &loading.hooks[i];

		if (hook->program != program)
			continue;
		options->attach_btf_id = hook->id;

		int result = hook->kind->attach_type == BPF_TRACE_RAW_TP
				     ? hook_timer_add(program, options)
				     : 0;

		if (result)
			return result;
		if (!loading.in_turn &&
		    !(loading.defers && late_program_defer(program, hook->object, options)))
			hook->verification = verification_start(program, options);
	}
	return 0;
}

static int attach_hook(const struct bpf_program *program, long attach_type, struct bpf_link **link)
{
	*link = attach_type == BPF_TRACE_ITER ? bpf_program__attach_iter(program, NULL)
					      : bpf_program__attach_trace(program);
	return *link ? 0 : -errno;
}

__attribute__((constructor)) static void take_over_hooks(void)
{
	for (size_t i = 0; i < COUNT_OF(hook_kinds); i++) {
		LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .cookie = hook_kinds[i].attach_type,
			    .prog_prepare_load_fn = set_hook_id, .prog_attach_fn = attach_hook);

		libbpf_register_prog_handler(hook_kinds[i].section, BPF_PROG_TYPE_TRACING,
					     hook_kinds[i].attach_type, &handler);
	}
}

const struct bpf_object_open_opts *loader_open_options(void)
{
	static struct bpf_object_open_opts options = { .sz = sizeof(options) };
	int fd = loading.excerpt ? -1 : memfd_create("btf", MFD_CLOEXEC);

	if (fd >= 0) {
		loading.excerpt = fdopen(fd, "w");
		loading.excerpt_path = file_path_of(fd);
		/* Without procfs, libbpf reads the whole of the kernel's BTF as usual. */
		if (loading.excerpt && access(loading.excerpt_path.text, R_OK) == 0)
			options.btf_custom_path = loading.excerpt_path.text;
	}
	return &options;
}

static void list_hooks(struct bpf_object *object)
{
	struct bpf_program *program;

	loading.hook_count = 0;
	bpf_object__for_each_program(program, object) {
		const char *section = bpf_program__section_name(program);

		for (size_t i = 0; i < COUNT_OF(hook_kinds) && loading.hook_count < MAX_HOOKS;
		     i++) {
			if (!bpf_program__autoload(program) ||
			    !text_starts_with(section, hook_kinds[i].section))
				continue;

			struct hook *hook = &loading.hooks[loading.hook_count++];

			*hook = (struct hook){ .program = program,
					       .object = object,
					       .kind = &hook_kinds[i] };
			snprintf(hook->type_name, sizeof(hook->type_name), "%s%s",
				 hook->kind->type_prefix, section + strlen(hook->kind->section));
			/* Any descriptor stops libbpf from searching; set_hook_id() takes it away
			 * again. */
			bpf_program__set_attach_target(program, STDERR_FILENO, NULL);
		}
	}
}

static void find_hooks(const struct btf_source *source)
{
	size_t missing = loading.hook_count;

	for (uint32_t id = 1; missing && id < source->types.count; id++) {
		const struct btf_type *type = source->types.items[id];
		const char *name = source->strings + type->name_off;

		if ((!btf_is_typedef(type) && !btf_is_func(type)) || name[0] != 'b')
			continue;
		for (size_t i = 0; i < loading.hook_count; i++) {
			struct hook *hook = &loading.hooks[i];

			if (!hook->id && hook->kind->btf_kind == btf_kind(type) &&
			    strcmp(name, hook->type_name) == 0) {
				hook->id = id;
				missing--;
			}
		}
	}
}

static int write_excerpt(const struct btf *own)
{
	struct index names = { 0 };

	for (uint32_t id = 1; id < btf__type_cnt(own); id++) {
		const struct btf_type *type = btf__type_by_id(own, id);
		char *name = xstrdup(btf__name_by_offset(own, type->name_off)),
		     *flavour = strstr(name, "___");

		if (flavour)
			*flavour = '\0';
		if (btf_is_composite(type) || btf_is_any_enum(type))
			index_put(&names, hash_text(0, name), &names);
		free(name);
	}
	rewind(loading.excerpt);
	btf_write_excerpt(&names, loading.excerpt);
	index_free(&names, NULL);
	return fflush(loading.excerpt) || ftruncate(fileno(loading.excerpt), ftell(loading.excerpt))
		       ? -errno
		       : 0;
}

static int prepare(struct bpf_object *object, struct error *error)
{
	int result = kernel_btf()->result;

	list_hooks(object);
	if (!result)
		find_hooks(kernel_btf());
	/* `ulimit -f` applies to memory files too. The path then leads to the whole BTF instead. */
	if (!result && loading.excerpt && write_excerpt(bpf_object__btf(object)) &&
	    !freopen(KERNEL_BTF_PATH, "re", loading.excerpt))
		result = -errno;
	if (result)
		return fail_in_kernel(error, "give its BTF", result);
	for (size_t i = 0; i < loading.hook_count; i++)
		if (!loading.hooks[i].id) {
			fail(error, STATUS_UNSUPPORTED, "this kernel lacks the hook %s",
			     bpf_program__section_name(loading.hooks[i].program));
			return error_advise(error,
					    "`rztool doctor` lists the commands that work here.");
		}
	return 0;
}

/* A program has one, and its link another. */
static size_t count_descriptors(const struct bpf_object *object)
{
	const struct bpf_map *map;
	struct bpf_program *program;
	size_t count = 0;

	bpf_object__for_each_map(map, object)
		count++;
	bpf_object__for_each_program(program, object)
		count += bpf_program__autoload(program) ? 2 : 0;
	return count;
}

int object_load(struct bpf_object_skeleton *skeleton, const struct settings *settings,
		struct error *error)
{
	/* libbpf explains a refusal better, when it does the loading. */
	loading.in_turn = settings->verbose;
	/* Parts are verified side by side, so none gains by waiting for the window. */
	loading.defers = !settings->is_part;
	if (descriptors_need(count_descriptors(*skeleton->obj), error) ||
	    prepare(*skeleton->obj, error))
		return -1;

	int result = bpf_object__load_skeleton(skeleton);
	struct verification *verifications[MAX_HOOKS];
	size_t count = 0;

	/* The other work may load further objects, which reuses `loading`. */
	for (size_t i = 0; i < loading.hook_count; i++)
		if (loading.hooks[i].verification)
			verifications[count++] = loading.hooks[i].verification;
	if (!result && count && meanwhile.work)
		meanwhile.work(meanwhile.context);
	for (size_t i = 0; i < count; i++) {
		int outcome = verification_finish(verifications[i], !result);

		result = result ? result : outcome;
	}
	return result ? fail_in_kernel(error, "load the BPF programs", result) : 0;
}
