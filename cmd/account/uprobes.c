#include "cmd/account/uprobes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "loader/btf_query.h"
#include "system/file.h"

#define COOKIE_HOOK "on_mark"
#define START_HOOK "on_file_start"

static const char *const hooks_by_kind[MARK_KINDS] = {
	[MARK_BEGIN] = "mark_begin", [MARK_SWITCH] = "mark_switch", [MARK_PAUSE] = "mark_pause",
	[MARK_VALUE] = "mark_value", [MARK_END] = "mark_end",
};

static struct bpf_program *hook(const struct uprobes *uprobes, const char *name)
{
	return bpf_object__find_program_by_name(uprobes->object, name);
}

void uprobes_configure(struct uprobes *uprobes, struct bpf_object *object, bool is_wanted)
{
	uprobes->object = object;
	uprobes->has_cookies = is_wanted && btf_enumerator("BPF_FUNC_get_attach_cookie") >= 0;
	uprobes->multi_type = is_wanted ? btf_enumerator("BPF_TRACE_UPROBE_MULTI") : -1;
	bpf_program__set_autoload(hook(uprobes, COOKIE_HOOK), uprobes->has_cookies);
	bpf_program__set_autoattach(hook(uprobes, COOKIE_HOOK), false);
	bpf_program__set_autoload(hook(uprobes, START_HOOK), uprobes->has_cookies);
	bpf_program__set_autoattach(hook(uprobes, START_HOOK), false);
	uprobes->semaphores.on_start = uprobes->has_cookies ? hook(uprobes, START_HOOK) : NULL;
	if (uprobes->multi_type >= 0)
		bpf_program__set_expected_attach_type(hook(uprobes, COOKIE_HOOK),
						      (enum bpf_attach_type)uprobes->multi_type);
	for (int kind = 0; kind < MARK_KINDS; kind++) {
		struct bpf_program *program = hook(uprobes, hooks_by_kind[kind]);

		bpf_program__set_autoload(program, is_wanted && !uprobes->has_cookies);
		bpf_program__set_autoattach(program, false);
	}
}

/* Returns its number, or a negative errno. */
static int operand_set_of(struct uprobes *uprobes, const struct mark_site *site)
{
	if (site->is_like_call)
		return 0;
	if (!uprobes->has_cookies)
		return -EOPNOTSUPP;
	for (size_t i = 0; i < uprobes->operand_sets.count; i++)
		if (memcmp(&uprobes->operand_sets.items[i], &site->operands,
			   sizeof(site->operands)) == 0)
			return (int)i + 1;

	int set = (int)uprobes->operand_sets.count + 1;
	int result = bpf_map_update_elem(
		bpf_object__find_map_fd_by_name(uprobes->object, "operand_sets"), &set,
		&site->operands, BPF_ANY);

	if (result)
		return result;
	VECTOR_ADD(uprobes->operand_sets, site->operands);
	return set;
}

/*
 * One link for all. Removing a probe waits for every CPU, so those of a large program would take
 * seconds one by one. libbpf 1.1 does not know this kind of link.
 */
static int attach_together(struct uprobes *uprobes, const char *path,
			   const struct mark_sites *sites, const struct bpf_program *program,
			   const uint64_t *cookies)
{
	size_t count = sites->count;
	uint64_t *offsets = xcalloc(2 * count, sizeof(*offsets)), *semaphores = offsets + count;
	struct {
		uint32_t program, target, attach_type, link_flags;
		const void *path, *offsets, *semaphores, *cookies;
		uint32_t count, flags, pid, pad;
	} request = {
		.program = (uint32_t)bpf_program__fd(program),
		.attach_type = (uint32_t)uprobes->multi_type,
		.path = path,
		.offsets = offsets,
		.semaphores = semaphores,
		.cookies = cookies,
		.count = (uint32_t)count,
	};

	for (size_t i = 0; i < count; i++) {
		offsets[i] = sites->items[i].offset;
		semaphores[i] = sites->items[i].semaphore;
	}

	int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
	int cause = link < 0 ? errno : 0;

	if (link >= 0)
		VECTOR_ADD(uprobes->multi_links, link);
	free(offsets);
	return cause;
}

static void detach_from(struct uprobes *uprobes, size_t first)
{
	while (uprobes->links.count > first)
		bpf_link__destroy(uprobes->links.items[--uprobes->links.count]);
}

static int attach_in_turn(struct uprobes *uprobes, const char *path, const struct mark_sites *sites,
			  const struct bpf_program *program, const uint64_t *cookies)
{
	size_t first = uprobes->links.count;

	for (size_t i = 0; i < sites->count; i++) {
		const struct mark_site *site = &sites->items[i];
		LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = site->semaphore,
			    .bpf_cookie = uprobes->has_cookies && cookies ? cookies[i] : 0);
		struct bpf_link *link = bpf_program__attach_uprobe_opts(
			program ? program : hook(uprobes, hooks_by_kind[site->kind]), -1, path,
			site->offset, &options);

		if (!link) {
			int cause = errno;

			detach_from(uprobes, first);
			return cause;
		}
		VECTOR_ADD(uprobes->links, link);
	}
	return 0;
}

/* Without a program, each site gets the hook for its kind. `cookies` may be NULL. */
static int attach_sites(struct uprobes *uprobes, const char *path, const struct mark_sites *sites,
			const struct bpf_program *program, const uint64_t *cookies)
{
	return uprobes->multi_type >= 0 ? attach_together(uprobes, path, sites, program, cookies)
					: attach_in_turn(uprobes, path, sites, program, cookies);
}

/* If this fails, the report is whole all the same. */
static void attach_asks(struct uprobes *uprobes, const char *path, const struct mark_sites *asks)
{
	const struct bpf_program *program =
		asks->count ? own_costs_hook(&uprobes->own_costs, uprobes->multi_type) : NULL;
	int cause = program ? attach_sites(uprobes, path, asks, program, NULL) : 0;

	if (cause)
		uprobes->own_costs.cause = cause;
}

static int attach_now(struct uprobes *uprobes, int fd, const struct elf_marks *marks)
{
	uint64_t *cookies = xcalloc(marks->sites.count, sizeof(*cookies));
	char *path = xstrdup(file_path_of(fd).text);
	int cause = 0;

	uprobes->files++;
	for (size_t i = 0; !cause && i < marks->sites.count; i++) {
		int set = operand_set_of(uprobes, &marks->sites.items[i]);

		cause = set < 0 ? -set : 0;
		cookies[i] = MARK_COOKIE(uprobes->files, (uint32_t)set, marks->sites.items[i].kind);
	}
	if (!cause) {
		attach_asks(uprobes, path, &marks->asks);
		cause = attach_sites(uprobes, path, &marks->sites,
				     uprobes->has_cookies ? hook(uprobes, COOKIE_HOOK) : NULL,
				     cookies);
	}
	if (!cause)
		semaphores_watch(&uprobes->semaphores, fd, marks);
	free(path);
	free(cookies);
	return cause;
}

int uprobes_attach(struct uprobes *uprobes, int fd, const struct elf_marks *marks)
{
	return semaphores_await(&uprobes->semaphores, fd, marks) ? 0
								 : attach_now(uprobes, fd, marks);
}

int uprobes_attach_awaited(struct uprobes *uprobes, const struct record_head *loaded)
{
	const struct awaited_file *file =
		semaphores_take_awaited(&uprobes->semaphores, loaded->action);
	int cause = file ? attach_now(uprobes, file->fd, &file->marks) : 0;

	if (loaded->process.pid)
		kill((pid_t)loaded->process.pid, SIGCONT);
	return cause;
}

void uprobes_free(struct uprobes *uprobes)
{
	semaphores_free(&uprobes->semaphores);
	detach_from(uprobes, 0);
	for (size_t i = 0; i < uprobes->multi_links.count; i++)
		close(uprobes->multi_links.items[i]);
	own_costs_free(&uprobes->own_costs);
	free(uprobes->links.items);
	free(uprobes->multi_links.items);
	free(uprobes->operand_sets.items);
}
