#include "cmd/fslat/kernel_functions.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader/btf_query.h"
#include "loader/loader.h"

int function_source_use(struct function_source *source, const char *module, struct error *error)
{
	if (!source->kernel)
		source->kernel = btf__parse_raw(KERNEL_BTF_PATH);
	if (!source->kernel)
		return fail_in_kernel(error, "give its BTF", -errno);

	char *path = xasprintf("/sys/kernel/btf/%s", module);

	btf__free(source->module);
	source->module = btf__parse_raw_split(path, source->kernel);

	int cause = source->module || errno == ENOENT ? 0 : -errno;

	free(path);
	return cause ? fail_in_kernel(error, "give a module's BTF", cause) : 0;
}

void function_source_close(struct function_source *source)
{
	btf__free(source->module);
	btf__free(source->kernel);
	*source = (struct function_source){ 0 };
}

bool function_find(const struct function_source *source, const char *name,
		   struct kernel_function *found)
{
	const struct btf *btf = source->module ? source->module : source->kernel;

	/* A module's types are numbered on from the kernel's, so backwards they come first. */
	for (uint32_t id = btf__type_cnt(btf) - 1; id > 0; id--) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (!btf_is_func(type) ||
		    strcmp(btf__name_by_offset(btf, type->name_off), name) != 0)
			continue;
		*found = (struct kernel_function){
			.btf = btf,
			.prototype = btf__type_by_id(btf, type->type),
			.id = id,
			.in_module = id >= btf__type_cnt(source->kernel),
		};
		return true;
	}
	return false;
}

static const struct btf_type *bare_type(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	while (btf_is_mod(type) || btf_is_typedef(type))
		type = btf__type_by_id(btf, type->type);
	return type;
}

bool function_takes(const struct kernel_function *function, unsigned int position,
		    const char *structure)
{
	if (position >= btf_vlen(function->prototype))
		return false;

	const struct btf *btf = function->btf;
	const struct btf_type *type =
		bare_type(btf, btf_params(function->prototype)[position].type);

	return btf_is_ptr(type) &&
	       strcmp(btf__name_by_offset(btf, bare_type(btf, type->type)->name_off), structure) ==
		       0;
}

static bool is_btf_of(int fd, const char *module)
{
	char name[64] = "";
	struct bpf_btf_info info = { .name = (uintptr_t)name, .name_len = sizeof(name) };
	uint32_t size = sizeof(info);

	return bpf_obj_get_info_by_fd(fd, &info, &size) == 0 && info.kernel_btf &&
	       strcmp(name, module) == 0;
}

int module_btf_open(const char *module)
{
	uint32_t id = 0;
	int result;

	while ((result = bpf_btf_get_next_id(id, &id)) == 0) {
		int fd = bpf_btf_get_fd_by_id(id);

		if (fd == -ENOENT) /* unloaded just now */
			continue;
		if (fd < 0 || is_btf_of(fd, module))
			return fd;
		close(fd);
	}
	return result;
}
