#include "symbols/stack_modules.h"

#include <string.h>

enum {
	MODULE_NAME,
	MODULE_PATH,
	MODULE_BUILD_ID,
	MODULE_COLUMNS,
};

static const struct column module_columns[MODULE_COLUMNS + 1] = {
	[MODULE_NAME] = { KEY_COLUMN("module", NULL, UNIT_TEXT), .flags = NOT_IN_PROM,
			  .help = "The file's name, as rows and stacks give it." },
	[MODULE_PATH] = { KEY_COLUMN("path", NULL, UNIT_TEXT), .flags = NOT_IN_PROM,
			  .help = "Its path, as a process that mapped it knows it." },
	[MODULE_BUILD_ID] = { KEY_COLUMN("build_id", NULL, UNIT_TEXT), .flags = NOT_IN_PROM,
			      .help = "Its GNU build ID in hex; null if it has none or could not "
				      "be read." },
};

const struct shape modules_shape = {
	.name = "modules",
	.help = "The files that the stacks pass through.",
	.columns = module_columns,
};

void stack_modules_add(struct stack_modules *modules, const struct named_stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++) {
		struct module *module = stack->frames[i].module;

		if (module && module->kind == MODULE_FILE)
			index_put(&modules->used, module->id, module);
	}
}

void stack_modules_report(struct stack_modules *modules, struct report *report)
{
	struct table *table = report_table(report, modules_shape.name);

	for (size_t i = 0; table && i < modules->used.size; i++) {
		const struct module *module = modules->used.slots[i].value;

		if (!module)
			continue;

		struct row *row = row_new(table->layout);
		const char *build_id = module->code.build_id.hex;

		row_set_text(row, MODULE_NAME, module->name);
		row_set_text(row, MODULE_PATH, module->source.path);
		row_set_text(row, MODULE_BUILD_ID, *build_id ? build_id : NULL);
		table_add(table, row);
	}
	index_free(&modules->used, NULL);
}

char *named_stack_modules(const struct named_stack *stack)
{
	char *text;
	size_t size;
	FILE *out = memory_stream(&text, &size);

	for (size_t first = 0, end = 0; first < stack->depth; first = end) {
		const char *name = stack->frames[first].module_name;

		while (end < stack->depth && strcmp(stack->frames[end].module_name, name) == 0)
			end++;
		fprintf(out, "%s%s", first ? ";" : "", name);
		if (end - first > 1 || strchr(name, '*'))
			fprintf(out, "*%zu", end - first);
	}
	memory_stream_close(out);
	return text;
}
