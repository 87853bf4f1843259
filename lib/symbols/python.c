#include "symbols/python.h"

#include <stdlib.h>
#include <string.h>

#include "base/index.h"
#include "base/memory.h"
#include "symbols/demangle.h"

/* From offsetof() with each version's own headers. They are equal on x86-64 and arm64. */
static const struct python_layout layouts[] = {
	{ .minor_version = 10,
	  .runtime_interpreters = 32,
	  .interpreter_next = 0,
	  .interpreter_threads = 8,
	  .thread_id = 176,
	  .thread_frame = 24,
	  .thread_cframe = 48,
	  .cframe_previous = 8,
	  .frame_previous = 24,
	  .frame_code = 32,
	  .code_name = 112,
	  .code_file = 104,
	  .code_line = 40,
	  .ascii_text = 48,
	  .unicode_text = 72 },
	{ .minor_version = 11,
	  .runtime_interpreters = 40,
	  .interpreter_next = 0,
	  .interpreter_threads = 16,
	  .thread_id = 152,
	  .thread_cframe = 56,
	  .cframe_frame = 8,
	  .cframe_previous = 16,
	  .frame_previous = 48,
	  .frame_code = 32,
	  .frame_entry_mark = 68,
	  .code_name = 128,
	  .code_file = 112,
	  .code_line = 72,
	  .ascii_text = 48,
	  .unicode_text = 72 },
	{ .minor_version = 12,
	  .runtime_interpreters = 40,
	  .interpreter_next = 0,
	  .interpreter_threads = 72,
	  .thread_id = 136,
	  .thread_cframe = 56,
	  .cframe_frame = 0,
	  .frame_previous = 8,
	  .frame_code = 0,
	  .frame_entry_mark = 70,
	  .code_name = 128,
	  .code_file = 112,
	  .code_line = 68,
	  .ascii_text = 40,
	  .unicode_text = 56 },
	{ .minor_version = 13,
	  .thread_id = 152,
	  .thread_frame = 72,
	  .frame_previous = 8,
	  .frame_code = 0,
	  .frame_entry_mark = 70,
	  .code_name = 128,
	  .code_file = 112,
	  .code_line = 68,
	  .ascii_text = 40,
	  .unicode_text = 56 },
	{ .minor_version = 14,
	  .thread_id = 152,
	  .thread_frame = 72,
	  .frame_previous = 8,
	  .frame_code = 0,
	  .frame_entry_mark = 74,
	  .code_name = 128,
	  .code_file = 112,
	  .code_line = 68,
	  .ascii_text = 40,
	  .unicode_text = 56 },
};

void python_symbols_note(struct python_symbols *symbols, const char *name, uint64_t address)
{
	if (name[0] != 'P' && (name[0] != '_' || name[1] != 'P'))
		return;
	if (strcmp(name, "PyEval_EvalCode") == 0)
		symbols->has_interpreter = true;
	else if (strcmp(name, "Py_NewRef") == 0)
		symbols->is_at_least_3_10 = true;
	else if (strcmp(name, "_Py_MergeZeroLocalRefcount") == 0)
		symbols->is_free_threaded = true;
	else if (strcmp(name, "_PyRuntime") == 0)
		symbols->runtime_address = address;
	else if (strcmp(name, "PyCode_Type") == 0)
		symbols->code_type_address = address;
	else if (strcmp(name, "Py_Version") == 0)
		symbols->version_address = address;
}

static uint16_t debug_offset(struct cursor runtime, size_t position)
{
	struct cursor field = cursor_from(runtime, position * 8);

	return (uint16_t)cursor_unsigned(&field, 8);
}

/* _PyRuntime begins with a struct _Py_DebugOffsets, whose fields are words of 8 bytes. */
void python_symbols_read(struct python_symbols *symbols, struct cursor version,
			 struct cursor runtime)
{
	symbols->version = (uint32_t)cursor_unsigned(&version, 4);
	if (runtime.left < PYTHON_RUNTIME_BYTES || memcmp(runtime.at, "xdebugpy", 8) != 0)
		return;
	symbols->runtime_interpreters = debug_offset(runtime, 5);
	symbols->interpreter_next = debug_offset(runtime, 8);
	symbols->interpreter_threads = debug_offset(runtime, 9);
}

bool python_layout_of(const struct python_symbols *symbols, struct python_layout *layout)
{
	uint32_t version = symbols->version_address ? symbols->version >> 16 : 3 << 8 | 10;

	if (!symbols->has_interpreter || !symbols->is_at_least_3_10 || symbols->is_free_threaded ||
	    !symbols->runtime_address || !symbols->code_type_address)
		return false;
	for (size_t i = 0; i < COUNT_OF(layouts); i++) {
		if (version != (3U << 8 | layouts[i].minor_version))
			continue;
		*layout = layouts[i];
		if (!layout->runtime_interpreters) {
			layout->runtime_interpreters = symbols->runtime_interpreters;
			layout->interpreter_next = symbols->interpreter_next;
			layout->interpreter_threads = symbols->interpreter_threads;
		}
		return layout->runtime_interpreters;
	}
	return false;
}

static char *put_utf8(char *at, uint32_t point)
{
	static const uint8_t leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	*at++ = (char)(leads[more] | point >> 6 * more);
	while (more--)
		*at++ = (char)(0x80 | (point >> 6 * more & 0x3f));
	return at;
}

/* The bytes may be invalid as text. They are cleaned like every name, as they enter a row. */
static char *decode(const struct python_text *text)
{
	char utf8[2 * PYTHON_TEXT_BYTES + 1], *end = utf8;
	size_t step =
		text->character_size == 2 || text->character_size == 4 ? text->character_size : 1;

	for (size_t at = 0; at + step <= text->size && at < PYTHON_TEXT_BYTES; at += step) {
		uint32_t point = 0;

		memcpy(&point, text->bytes + at, step);
		end = put_utf8(end, point);
	}
	*end = '\0';
	return replace_separators(xstrdup(*utf8 ? utf8 : "[python]"));
}

struct python_function *python_function_new(const struct python_function_record *record)
{
	struct python_function *function = xcalloc(1, sizeof(*function));
	char *name = decode(&record->name), *path = decode(&record->file);
	const char *slash = strrchr(path, '/');

	function->file = xstrdup(slash && slash[1] ? slash + 1 : path);
	/* Every file has a <module>, and a stack shows only the names. */
	function->name = *name == '<' ? xasprintf("%s (%s)", name, function->file) : xstrdup(name);
	function->key = hash_text(hash_text(0, function->name), function->file);
	free(name);
	free(path);
	return function;
}

void python_function_free(void *function)
{
	free(((struct python_function *)function)->name);
	free(((struct python_function *)function)->file);
	free(function);
}
