#include "symbols/modules.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "symbols/module_files.h"
#include "symbols/perf_map.h"

#define MOST_TRIES 16
#define MOST_UNREAD 64 /* each holds a descriptor */
#define KEEP_UNUSED_NS (120 * NS_PER_S)

static char *name_of(const struct module_record *record)
{
	const char *slash = strrchr(record->path, '/');

	if (record->module_kind == MODULE_GENERATED)
		return xstrdup("[jit]");
	if (record->module_kind != MODULE_FILE)
		return xstrdup("[vdso]");

	/* A memfd has no path. */
	char *name = xstrdup(slash ? slash + 1 : "[memfd]");

	for (char *at = name; (at = strchr(at, ';'));)
		*at = ':';
	return name;
}

static void hold(struct module *module, int fd)
{
	if (module->fd >= 0)
		close(module->fd);
	module->fd = fd;
}

static void open_file(struct modules *modules, struct module *module)
{
	if (modules->unread.count >= MOST_UNREAD)
		modules_read(modules);
	hold(module, module_open_file(&module->record));
	module->was_found = module->fd >= 0;
	if (module->was_found)
		VECTOR_ADD(modules->unread, module);
}

/* The descriptor outlasts the container. A runtime may also write its map anew, or only at exit. */
static void open_perf_map(struct module *module)
{
	int fd = module_open_perf_map(&module->record);

	if (fd >= 0)
		hold(module, fd);
	module->was_found = module->fd >= 0;
}

bool modules_add(struct modules *modules, const struct module_record *record, size_t size)
{
	struct module *module = index_get(&modules->by_id, record->id);

	if (!module) {
		module = xcalloc(1, sizeof(*module));
		module->fd = -1;
		index_put(&modules->by_id, record->id, module);
	}
	memset(&module->record, 0, sizeof(module->record));
	memcpy(&module->record, record, size);
	module->used_at = monotonic_ns();
	if (!module->name) {
		module->name = name_of(&module->record);
		module->unnamed = xasprintf(*module->name == '[' ? "%s" : "[%s]", module->name);
	}
	if (module->was_found)
		return true;
	if (record->module_kind == MODULE_FILE) {
		open_file(modules, module);
		return module->was_found || ++module->tries >= MOST_TRIES;
	}
	module->was_found = true;
	if (record->module_kind == MODULE_GENERATED)
		open_perf_map(module);
	else if (record->module_kind == MODULE_VDSO)
		elf_symbols_read_vdso(&module->elf);
	return true;
}

static void read_file(struct module *module)
{
	bool has_debug_file = false;

	elf_symbols_read(&module->elf, module->fd);
	hold(module, -1);
	for (int root = 0; module->elf.is_stripped && !has_debug_file && root < ROOTS; root++) {
		hold(module, module_open_debug_file(&module->record, root, module->elf.build_id));
		has_debug_file =
			module->fd >= 0 && elf_symbols_read_debug(&module->elf, module->fd);
	}
	hold(module, -1);
}

void modules_read(struct modules *modules)
{
	modules->now = monotonic_ns();
	for (size_t i = 0; i < modules->unread.count; i++)
		read_file(modules->unread.items[i]);
	modules->unread.count = 0;
}

static void update_perf_map(struct module *module)
{
	const struct stat *last = &module->map_status;
	struct stat status;

	open_perf_map(module);
	if (module->fd < 0 || fstat(module->fd, &status) ||
	    (status.st_size == last->st_size &&
	     timespec_ns(status.st_mtim) == timespec_ns(last->st_mtim)))
		return;
	module->map_status = status;
	perf_map_read(&module->elf.table, module->fd);
}

struct module *modules_use(struct modules *modules, uint64_t id)
{
	struct module *module = index_get(&modules->by_id, id);

	if (!module)
		return NULL;
	module->used_at = modules->now;
	if (module->record.module_kind == MODULE_GENERATED &&
	    module->map_checked_at != modules->now)
		update_perf_map(module);
	module->map_checked_at = modules->now;
	return module;
}

const char *module_function_at(struct module *module, uint64_t offset)
{
	return module->record.module_kind == MODULE_GENERATED
		       ? symbol_table_find(&module->elf.table, offset)
		       : elf_function_at(&module->elf, offset);
}

static void module_free(void *item)
{
	struct module *module = item;

	hold(module, -1);
	elf_symbols_free(&module->elf);
	free(module->name);
	free(module->unnamed);
	free(module);
}

void modules_retire(struct modules *modules)
{
	struct index kept = { 0 };

	for (size_t i = 0; i < modules->by_id.size; i++) {
		struct module *module = modules->by_id.slots[i].value;

		if (module && module->used_at + KEEP_UNUSED_NS < modules->now)
			module_free(module);
		else if (module)
			index_put(&kept, module->record.id, module);
	}
	index_free(&modules->by_id, NULL);
	modules->by_id = kept;
}

void modules_free(struct modules *modules)
{
	index_free(&modules->by_id, module_free);
	free(modules->unread.items);
}
