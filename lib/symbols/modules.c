/*
 * A module goes through the steps of module_job.h, and normally each is waited for. One that stalls
 * is left running, and picked up by a later call. Until then no step is started on the same
 * filesystem, so a dead mount costs one worker and one wait however many files it has.
 */
#include "symbols/modules.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define MOST_TRIES 16
#define MOST_UNREAD 64 /* each holds a descriptor */
#define MOST_STALLED 16
#define KEEP_UNUSED_NS (120 * NS_PER_S)

#define PATIENCE_DURING_RUN ((struct patience){ 100 * NS_PER_MS, 500 * NS_PER_MS })
#define PATIENCE_FOR_REPORT ((struct patience){ NS_PER_S, 3 * NS_PER_S })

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

/* Stands for the filesystem that the module's step will use, as far as that is known. */
static uint64_t place_of(const struct module *module)
{
	if (module->record.module_kind == MODULE_FILE && module->step != STEP_READ_DEBUG_FILE)
		return module->record.device;
	return hash_word(module->record.module_kind, module->record.mount_namespace);
}

static bool may_start(const struct modules *modules, const struct module *module)
{
	size_t stalled = 0;

	for (size_t i = 0; i < modules->started.count; i++) {
		const struct module *other = modules->started.items[i];

		if (io_job_is_done(&other->job->job))
			continue;
		if (place_of(other) == place_of(module) || ++stalled == MOST_STALLED)
			return false;
	}
	return true;
}

static bool is_unused(const struct modules *modules, const struct module *module)
{
	return module->used_at + KEEP_UNUSED_NS < modules->now;
}

static enum module_step finish_open(struct module *module)
{
	module->was_found = module->job->fd >= 0;
	module->tries++;
	return module->was_found && module->record.module_kind == MODULE_FILE ? STEP_READ
									      : STEP_NONE;
}

/* Takes what the step has found, and returns the next. */
static enum module_step finish_step(struct module *module)
{
	struct module_job *job = module->job;
	struct elf_symbols *found = &job->elf;

	if (module->step == STEP_OPEN)
		return finish_open(module);
	if (job->has_read && module->step == STEP_READ_DEBUG_FILE) {
		elf_symbols_add(&module->elf, found);
	} else if (job->has_read) {
		elf_symbols_free(&module->elf);
		module->elf = *found;
		*found = (struct elf_symbols){ 0 };
	}
	elf_symbols_free(found);
	if (module->step != STEP_READ || !module->elf.is_stripped || !*module->elf.build_id)
		return STEP_NONE;
	found->is_stripped = true;
	memcpy(found->build_id, module->elf.build_id, sizeof(found->build_id));
	return STEP_READ_DEBUG_FILE;
}

/* Returns whether the module's step is over. */
static bool take_step(struct modules *modules, struct module *module)
{
	struct io_job *job = &module->job->job;
	size_t at = 0;

	while (at < modules->started.count && modules->started.items[at] != module)
		at++;
	if (at == modules->started.count) {
		if (!may_start(modules, module)) {
			/* Or those behind a dead mount would pile up. */
			if (is_unused(modules, module) && module->job->fd < 0)
				module->step = STEP_NONE;
			return false;
		}
		VECTOR_ADD(modules->started, module);
		module->job->record = module->record;
		module_job_start(module->job, module->step);
	}
	/* A file that answers only now and then must not delay every report. */
	if (job->blocked_ns < PATIENCE_FOR_REPORT.blocked_ns)
		io_job_await(job, &modules->patience);
	if (!io_job_is_done(job))
		return false;
	modules->started.items[at] = modules->started.items[--modules->started.count];
	module->step = finish_step(module);
	return true;
}

static void finish_modules(struct modules *modules)
{
	size_t kept = 0;

	for (size_t i = 0; i < modules->unfinished.count; i++) {
		struct module *module = modules->unfinished.items[i];

		while (module->step && take_step(modules, module))
			;
		if (module->step)
			modules->unfinished.items[kept++] = module;
	}
	modules->unfinished.count = kept;
	modules->unread = 0;
}

static void begin_step(struct modules *modules, struct module *module, enum module_step step)
{
	module->step = step;
	take_step(modules, module);
	if (module->step)
		VECTOR_ADD(modules->unfinished, module);
}

static struct module *add_module(struct modules *modules, uint64_t id)
{
	struct module *module = xcalloc(1, sizeof(*module));

	module->job = xcalloc(1, sizeof(*module->job));
	module->job->fd = -1;
	index_put(&modules->by_id, id, module);
	return module;
}

bool modules_add(struct modules *modules, const struct module_record *record, size_t size)
{
	struct module *module = index_get(&modules->by_id, record->id);
	bool is_new = !module;

	if (is_new)
		module = add_module(modules, record->id);
	memset(&module->record, 0, sizeof(module->record));
	memcpy(&module->record, record, size);
	module->used_at = monotonic_ns();
	if (is_new) {
		module->name = name_of(&module->record);
		module->unnamed = xasprintf(*module->name == '[' ? "%s" : "[%s]", module->name);
	}
	if (is_new && record->module_kind == MODULE_VDSO)
		elf_symbols_read_vdso(&module->elf);
	if (module->was_found || module->step ||
	    (record->module_kind != MODULE_FILE && record->module_kind != MODULE_GENERATED))
		return true;
	if (modules->unread++ >= MOST_UNREAD)
		finish_modules(modules);
	begin_step(modules, module, STEP_OPEN);
	return module->step || record->module_kind == MODULE_GENERATED ||
	       module->tries >= MOST_TRIES;
}

void modules_begin(struct modules *modules, bool is_for_report)
{
	modules->patience = is_for_report ? PATIENCE_FOR_REPORT : PATIENCE_DURING_RUN;
}

void modules_read(struct modules *modules)
{
	modules->now = monotonic_ns();
	finish_modules(modules);
}

struct module *modules_use(struct modules *modules, uint64_t id)
{
	struct module *module = index_get(&modules->by_id, id);

	if (!module)
		return NULL;
	module->used_at = modules->now;
	if (module->record.module_kind == MODULE_GENERATED && !module->step &&
	    module->map_checked_at != modules->now)
		begin_step(modules, module, STEP_READ_PERF_MAP);
	module->map_checked_at = modules->now;
	return module;
}

const char *module_function_at(struct module *module, uint64_t offset)
{
	if (module->record.module_kind != MODULE_GENERATED)
		return elf_function_at(&module->elf, offset);
	/* A map that could not be read again may name code that has since been replaced. */
	return module->step ? NULL : symbol_table_find(&module->elf.table, offset);
}

static bool holds_file(const struct module *module)
{
	return !io_job_is_done(&module->job->job) || module->job->fd >= 0;
}

/* A job that is still blocked is left to its worker. */
static void module_free(void *item)
{
	struct module *module = item;

	if (io_job_is_done(&module->job->job)) {
		elf_symbols_free(&module->job->elf);
		free(module->job);
	}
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
		bool is_old = module && is_unused(modules, module);

		if (is_old && !module->step && holds_file(module))
			begin_step(modules, module, STEP_CLOSE);
		if (is_old && !module->step)
			module_free(module);
		else if (module)
			index_put(&kept, module->record.id, module);
	}
	index_free(&modules->by_id, NULL);
	modules->by_id = kept;
}

/* Left to the exit, a descriptor on a dead mount would block that. */
void modules_free(struct modules *modules)
{
	modules_begin(modules, false);
	for (size_t i = 0; i < modules->by_id.size; i++) {
		struct module *module = modules->by_id.slots[i].value;

		if (module && !module->step && holds_file(module))
			begin_step(modules, module, STEP_CLOSE);
	}
	index_free(&modules->by_id, module_free);
	free(modules->unfinished.items);
	free(modules->started.items);
}
