/*
 * A module goes through the steps of module_job.h. Unwinding waits for a file's code, and its
 * symbols are read in the background until a report needs them. A step that stalls is left running,
 * and picked up by a later call. Until then no step is started on the same filesystem, so a dead
 * mount costs few workers and one wait however many files it has.
 */
#include "symbols/modules.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "symbols/demangle.h"
#include "symbols/unwind.h"

#define MOST_TRIES 16  /* for each report, and each through another process */
#define MOST_UNREAD 64 /* each holds a descriptor */
#define MOST_OVERDUE 16
#define MOST_IN_BACKGROUND 2
#define KEEP_UNUSED_NS (120 * NS_PER_S)

/* The ids of files and processes are hashes. */
#define VDSO_ID 2
#define VDSO_32_ID 3

#define PATIENCE_DURING_RUN ((struct patience){ 100 * NS_PER_MS, 500 * NS_PER_MS })
#define PATIENCE_IN_HURRY ((struct patience){ 100 * NS_PER_MS, 200 * NS_PER_MS })
#define PATIENCE_FOR_REPORT ((struct patience){ NS_PER_S, 3 * NS_PER_S })

/* Stands for the filesystem that the module's step will use, as far as that is known. */
static uint64_t place_of(const struct module *module)
{
	if (module->kind == MODULE_FILE && module->step != STEP_READ_DEBUG_FILE)
		return module->source.file.device;
	return hash_word(module->kind, module->source.process.mount_namespace);
}

static bool is_running(const struct module *module)
{
	return module->has_started && !io_job_is_done(&module->job->job);
}

static bool may_start(const struct modules *modules, const struct module *module, bool is_awaited)
{
	size_t overdue = 0, in_background = 0;

	for (size_t i = 0; i < modules->unfinished.count; i++) {
		const struct module *other = modules->unfinished.items[i];

		if (!is_running(other))
			continue;
		if (!other->is_overdue)
			in_background++;
		else if (place_of(other) == place_of(module) || ++overdue == MOST_OVERDUE)
			return false;
	}
	return is_awaited || in_background < MOST_IN_BACKGROUND;
}

static bool is_unused(const struct modules *modules, const struct module *module)
{
	return module->used_at + KEEP_UNUSED_NS < modules->now &&
	       module->used_in + 1 < modules->report;
}

static void start_step(struct modules *modules, struct module *module)
{
	struct module_job *job = module->job;

	free(job->source.path);
	job->source = module->source;
	job->source.path = xstrdup(module->source.path ? module->source.path : "");
	if (module->step == STEP_READ_DEBUG_FILE)
		job->symbols.link = module->symbols.link;
	if (module->step == STEP_READ_PERF_MAP)
		jit_names_begin_batch(&module->jit, &job->queries, modules->now);
	module->has_started = true;
	module_job_start(job, module->step);
}

/* Takes what the step has found, and returns the next. */
static enum module_step finish_step(struct module *module)
{
	struct module_job *job = module->job;

	module->has_started = module->is_overdue = false;
	switch (module->step) {
	case STEP_READ_CODE:
		module->has_code = job->has_read;
		module->code = job->code;
		job->code = (struct elf_code){ 0 };
		return module->has_code ? STEP_READ_SYMBOLS : STEP_NONE;
	case STEP_READ_SYMBOLS:
		module->symbols = job->symbols;
		job->symbols = (struct elf_symbols){ 0 };
		return module->symbols.is_stripped ? STEP_READ_DEBUG_FILE : STEP_NONE;
	case STEP_READ_DEBUG_FILE:
		if (job->has_read)
			elf_symbols_add(&module->symbols, &job->symbols);
		elf_symbols_free(&job->symbols);
		return STEP_NONE;
	case STEP_CHECK_PERF_MAP:
		jit_names_note_map(&module->jit, &job->map, job->map_checked_at);
		return STEP_NONE;
	case STEP_READ_PERF_MAP:
		jit_names_end_batch(&module->jit, &job->queries, job->has_read);
		return STEP_NONE;
	default:
		return STEP_NONE;
	}
}

/* Returns whether the module's step is over. */
static bool take_step(struct modules *modules, struct module *module, bool is_awaited)
{
	struct io_job *job = &module->job->job;

	if (!module->has_started && !may_start(modules, module, is_awaited)) {
		/* Or those behind a dead mount would pile up. */
		if (is_unused(modules, module) && module->job->fd < 0)
			module->step = STEP_NONE;
		return false;
	}
	if (!module->has_started)
		start_step(modules, module);
	/* A file that answers only now and then must not delay every report. */
	if (is_awaited && job->blocked_ns < PATIENCE_FOR_REPORT.blocked_ns)
		io_job_await(job, &modules->patience);
	if (!io_job_is_done(job)) {
		module->is_overdue |= is_awaited;
		return false;
	}
	module->step = finish_step(module);
	return true;
}

static void drop_finished(struct modules *modules)
{
	size_t kept = 0;

	for (size_t i = 0; i < modules->unfinished.count; i++)
		if (modules->unfinished.items[i]->step)
			modules->unfinished.items[kept++] = modules->unfinished.items[i];
	modules->unfinished.count = kept;
}

static void advance_modules(struct modules *modules, bool is_awaited)
{
	for (size_t i = 0; i < modules->unfinished.count; i++) {
		struct module *module = modules->unfinished.items[i];

		while (module->step && take_step(modules, module, is_awaited))
			;
	}
	drop_finished(modules);
}

/* Gives a module that has no step one, and waits for it. */
static void begin_step(struct modules *modules, struct module *module, enum module_step step)
{
	module->step = step;
	take_step(modules, module, true);
	if (module->step)
		VECTOR_ADD(modules->unfinished, module);
}

/* Takes the name. */
static struct module *add_module(struct modules *modules, uint64_t id, enum module_kind kind,
				 char *name)
{
	struct module *module = xcalloc(1, sizeof(*module));

	module->id = id;
	module->kind = kind;
	module->name = name;
	module->unnamed = xasprintf(*name == '[' ? "%s" : "[%s]", name);
	module->job = xcalloc(1, sizeof(*module->job));
	module->job->fd = -1;
	index_put(&modules->by_id, id, module);
	return modules_use(modules, id);
}

void modules_begin(struct modules *modules, bool is_for_report)
{
	modules->patience = modules->is_hurried ? PATIENCE_IN_HURRY
			    : is_for_report     ? PATIENCE_FOR_REPORT
						: PATIENCE_DURING_RUN;
	modules->is_for_report = is_for_report;
	modules->now = monotonic_ns();
	advance_modules(modules, false);
}

void modules_add(struct modules *modules, const struct module_record *record, size_t size)
{
	struct module *module = modules_use(modules, record->id);
	char *path = xstrndup(record->path, size - offsetof(struct module_record, path));
	const char *slash = strrchr(path, '/');

	/* A memfd has no path. */
	if (!module)
		module = add_module(modules, record->id, MODULE_FILE,
				    replace_separators(xstrdup(slash ? slash + 1 : "[memfd]")));
	free(module->source.path);
	module->source.path = path;
	module->source.file = record->file;
}

struct module *modules_use(struct modules *modules, uint64_t id)
{
	struct module *module = index_get(&modules->by_id, id);

	if (module) {
		module->used_at = modules->now;
		module->used_in = modules->report;
	}
	return module;
}

struct module *modules_use_file(struct modules *modules, const struct code_mapping *mapping,
				const struct process_description *process)
{
	struct module *module = modules_use(modules, mapping->module);

	if (!module || module->has_code || module->step || module->tries >= MOST_TRIES ||
	    module->tried_process == process->id)
		return module;
	if (modules->unfinished.count >= MOST_UNREAD)
		advance_modules(modules, true);
	module->tries++;
	module->tried_process = process->id;
	module->source.process = *process;
	module->source.start = mapping->start;
	module->source.end = mapping->end;
	begin_step(modules, module, STEP_READ_CODE);
	return module;
}

struct module *modules_use_vdso(struct modules *modules, bool is_32_bit)
{
	uint64_t id = is_32_bit ? VDSO_32_ID : VDSO_ID;
	struct module *module = modules_use(modules, id);

	if (module)
		return module;
	module = add_module(modules, id, MODULE_VDSO, xstrdup("[vdso]"));
	module->has_code = true;
	if (!is_32_bit) {
		void *copy;
		Elf *elf = elf_open_vdso(&copy);

		elf_code_read(&module->code, elf);
		elf_symbols_read(&module->symbols, elf);
		elf_end(elf);
		free(copy);
	}
	return module;
}

struct module *modules_use_generated(struct modules *modules,
				     const struct process_description *process, uint64_t wall_time)
{
	struct module *module = modules_use(modules, process->id);

	if (!module) {
		module = add_module(modules, process->id, MODULE_GENERATED, xstrdup("[jit]"));
		VECTOR_ADD(modules->generated, module);
	}
	module->source.process = *process;
	if (!module->step && module->jit.checked_at < wall_time)
		begin_step(modules, module, STEP_CHECK_PERF_MAP);
	return module;
}

static void read_perf_map(struct modules *modules, struct module *module)
{
	if (modules->is_for_report && !module->step && module->jit.questions.count)
		begin_step(modules, module, STEP_CHECK_PERF_MAP);
	if (!module->step && module->jit.has_news && module->jit.map.size &&
	    (modules->is_for_report || jit_names_are_cheap(&module->jit, modules->now)))
		begin_step(modules, module, STEP_READ_PERF_MAP);
}

void modules_read(struct modules *modules)
{
	advance_modules(modules, modules->is_for_report);
	for (size_t i = 0; i < modules->generated.count; i++)
		read_perf_map(modules, modules->generated.items[i]);
}

/* The tables for unwinding tell where a function starts, even in a stripped file. */
static const char *name_by_offset(struct module *module, uint64_t address, uint64_t offset)
{
	const struct frame_entry *entry = eh_frame_entry_at(&module->code.frames, address);

	if (!entry)
		return module->unnamed;

	uint64_t key = hash_word(0, entry->start);

	if (!index_get(&module->offset_names, key))
		index_put(&module->offset_names, key,
			  xasprintf("%.*s+0x%" PRIx64 "]", (int)strlen(module->unnamed) - 1,
				    module->unnamed, offset - (address - entry->start)));
	return index_get(&module->offset_names, key);
}

const char *module_function_at(struct module *module, uint64_t offset, bool *lacks_symbol)
{
	uint64_t address;

	*lacks_symbol = true;
	if (!elf_code_address_of(&module->code, offset, &address))
		return module->unnamed;

	const char *name = elf_function_at(&module->symbols, &module->code, address);

	if (!name && is_signal_return(&module->code, address))
		name = "[signal]";
	*lacks_symbol = !name;
	return name ? name : name_by_offset(module, address, offset);
}

static bool holds_file(const struct module *module)
{
	return is_running(module) || module->job->fd >= 0;
}

/* A job that is still blocked is left to its worker. */
static void module_free(void *item)
{
	struct module *module = item;

	if (module->has_started && !is_running(module))
		finish_step(module);
	if (!module->has_started) {
		free(module->job->source.path);
		free(module->job);
	}
	elf_code_free(&module->code);
	elf_symbols_free(&module->symbols);
	jit_names_free(&module->jit);
	index_free(&module->offset_names, free);
	free(module->source.path);
	free(module->name);
	free(module->unnamed);
	free(module);
}

void modules_retire(struct modules *modules)
{
	struct index kept = { 0 };

	modules->generated.count = 0;
	for (size_t i = 0; i < modules->by_id.size; i++) {
		struct module *module = modules->by_id.slots[i].value;

		if (!module)
			continue;
		if (is_unused(modules, module) && !module->step && holds_file(module))
			begin_step(modules, module, STEP_CLOSE);
		if (is_unused(modules, module) && !module->step) {
			module_free(module);
			continue;
		}
		module->tries = 0;
		module->tried_process = 0;
		jit_names_retire(&module->jit, modules->report);
		if (module->kind == MODULE_GENERATED)
			VECTOR_ADD(modules->generated, module);
		index_put(&kept, module->id, module);
	}
	index_free(&modules->by_id, NULL);
	modules->by_id = kept;
	modules->report++;
}

/* Left to the exit, a descriptor on a dead mount would block that. */
void modules_free(struct modules *modules)
{
	modules->patience = PATIENCE_DURING_RUN;
	for (size_t i = 0; i < modules->unfinished.count; i++) {
		struct module *module = modules->unfinished.items[i];

		if (!module->has_started || take_step(modules, module, true))
			module->step = STEP_NONE;
	}
	for (size_t i = 0; i < modules->by_id.size; i++) {
		struct module *module = modules->by_id.slots[i].value;

		if (module && !module->step && holds_file(module))
			begin_step(modules, module, STEP_CLOSE);
	}
	index_free(&modules->by_id, module_free);
	free(modules->unfinished.items);
	free(modules->generated.items);
}
