/*
 * Stacks as the gzipped message Profile of pprof's profile.proto. Rows hold functions and not
 * addresses, so each function has one location, and mappings say that they need no symbols.
 * The fields of a message may come in any order, so each part is written when it is first met.
 */
#include <inttypes.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/index.h"
#include "base/text.h"
#include "format/folded.h"
#include "format/protobuf.h"
#include "format/row_stack.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_TYPE = 14,

	TYPE_NAME = 1,
	TYPE_UNIT = 2,

	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3,

	LABEL_KEY = 1,
	LABEL_TEXT = 2,

	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,

	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4,

	LINE_FUNCTION = 1,

	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
};

/* Each mapping is the whole of its file, from address 0. */
#define LARGEST_FILE (UINT64_C(1) << 40)

#define WITH_GZIP_HEADER 16
#define USUAL_MEMORY_LEVEL 8

#define KERNEL "[kernel]"

/* The indexes hold numbers from 1. */
struct profile {
	const struct report *report;
	const struct table *modules; /* may be NULL */
	struct bytes message;
	struct index strings;
	struct index mappings;
	struct index locations;
	VECTOR(int) values; /* the columns that are types of sample */
};

/* Returns whether the key is new, and so the part that it stands for must be written. */
static bool take_number(struct index *index, uint64_t key, uint64_t *number)
{
	bool is_new = !index_get(index, key);

	if (is_new)
		index_put(index, key, (void *)(uintptr_t)(index->count + 1));
	*number = (uintptr_t)index_get(index, key);
	return is_new;
}

static uint64_t string_number(struct profile *profile, const char *text)
{
	uint64_t number;

	if (take_number(&profile->strings, hash_text(0, text), &number))
		protobuf_bytes(&profile->message, PROFILE_STRING, text, strlen(text));
	return number - 1;
}

static void add_text(struct profile *profile, struct bytes *to, unsigned int field,
		     const char *text)
{
	if (text)
		protobuf_number(to, field, string_number(profile, text));
}

/* As pprof knows them: cpu_ns is cpu, in nanoseconds. The caller frees it. */
static char *type_name(const struct column *column)
{
	const char *suffix = column->unit == UNIT_COUNT ? NULL : strrchr(column->name, '_');

	return xstrndup(column->name, suffix ? (size_t)(suffix - column->name) : SIZE_MAX);
}

static void add_type(struct profile *profile, unsigned int field, const struct column *column)
{
	struct bytes type = { 0 };
	char *name = type_name(column);

	add_text(profile, &type, TYPE_NAME, name);
	add_text(profile, &type, TYPE_UNIT,
		 column->unit == UNIT_NS      ? "nanoseconds"
		 : column->unit == UNIT_BYTES ? "bytes"
					      : "count");
	protobuf_nest(&profile->message, field, &type);
	free(name);
}

static bool is_measured_sum(const struct table *rows, int number)
{
	bool is_measured = false;

	for (size_t i = 0; !is_measured && i < rows->rows.count; i++)
		is_measured = row_has(rows->rows.items[i], number);
	return is_measured && rows->layout->columns[number].role == ROLE_SUM;
}

/* A sum that comes only with some key, such as an inclusive one, does not add up over stacks. */
static void add_types(struct profile *profile)
{
	const struct table *rows = profile->report->rows;
	const struct layout *layout = rows->layout;
	int weight = folded_weight_column(profile->report);

	for (int i = 0; i < layout->shown_count; i++) {
		int number = layout->shown[i];

		if (number != weight &&
		    (!is_measured_sum(rows, number) || layout->columns[number].by))
			continue;
		VECTOR_ADD(profile->values, number);
		add_type(profile, PROFILE_SAMPLE_TYPE, &layout->columns[number]);
	}

	/* Samples stand for time, which says more. */
	const struct row *total = profile->report->total;
	uint64_t samples = total ? row_number_of(total, "samples") : 0;
	int cpu = layout_find(layout, "cpu_ns");

	if (cpu >= 0 && samples) {
		weight = cpu;
		add_type(profile, PROFILE_PERIOD_TYPE, &layout->columns[cpu]);
		protobuf_number(&profile->message, PROFILE_PERIOD,
				row_number_of(total, "cpu_ns") / samples);
	}
	if (weight >= 0) {
		char *name = type_name(&layout->columns[weight]);

		add_text(profile, &profile->message, PROFILE_DEFAULT_TYPE, name);
		free(name);
	}
}

static bool is_same(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Stacks name a file without its folder. Of several with one name, only what they share is told. */
static bool find_file(const struct profile *profile, const char *module, const char **path,
		      const char **build_id)
{
	bool is_found = false;

	for (size_t i = 0; profile->modules && i < profile->modules->rows.count; i++) {
		const struct row *row = profile->modules->rows.items[i];

		if (!is_same(row_text_of(row, "module"), module))
			continue;
		*path = !is_found || is_same(*path, row_text_of(row, "path"))
				? row_text_of(row, "path")
				: module;
		*build_id = !is_found || is_same(*build_id, row_text_of(row, "build_id"))
				    ? row_text_of(row, "build_id")
				    : NULL;
		is_found = true;
	}
	/* --top may have cut a namesake. */
	if (is_found && profile->modules->omitted)
		*build_id = NULL;
	return is_found;
}

/* Returns 0 for a module that is neither a mapped file nor in brackets, such as a Python source. */
static uint64_t mapping_number(struct profile *profile, const char *module)
{
	uint64_t key = hash_text(0, module), number = (uintptr_t)index_get(&profile->mappings, key);
	const char *path = module, *build_id = NULL;
	struct bytes mapping = { 0 };

	if (number || (!find_file(profile, module, &path, &build_id) && *module != '['))
		return number;
	take_number(&profile->mappings, key, &number);
	protobuf_number(&mapping, MAPPING_ID, number);
	protobuf_number(&mapping, MAPPING_LIMIT, LARGEST_FILE);
	add_text(profile, &mapping, MAPPING_FILE, path);
	add_text(profile, &mapping, MAPPING_BUILD_ID, build_id);
	protobuf_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
	protobuf_nest(&profile->message, PROFILE_MAPPING, &mapping);
	return number;
}

/* Of [FILE+0xOFFSET]; 0 for any other name. */
static uint64_t offset_in(const char *function)
{
	const char *plus = strrchr(function, '+');

	return *function == '[' && plus ? strtoull(plus + 1, NULL, 16) % LARGEST_FILE : 0;
}

static uint64_t location_number(struct profile *profile, const char *name, const char *module)
{
	struct bytes function = { 0 }, location = { 0 }, line = { 0 };
	uint64_t number;

	if (!take_number(&profile->locations, hash_text(hash_text(0, name), module), &number))
		return number;

	uint64_t mapping = mapping_number(profile, module);

	protobuf_number(&function, FUNCTION_ID, number);
	add_text(profile, &function, FUNCTION_NAME, name);
	add_text(profile, &function, FUNCTION_FILE, mapping ? NULL : module);
	protobuf_nest(&profile->message, PROFILE_FUNCTION, &function);
	protobuf_number(&line, LINE_FUNCTION, number);
	protobuf_number(&location, LOCATION_ID, number);
	protobuf_number(&location, LOCATION_MAPPING, mapping);
	protobuf_number(&location, LOCATION_ADDRESS, mapping ? offset_in(name) : 0);
	protobuf_nest(&location, LOCATION_LINE, &line);
	protobuf_nest(&profile->message, PROFILE_LOCATION, &location);
	return number;
}

/* A module for each of `depth` frames, from "app;libc.so.6*2". Without that, only the kernel's. */
static struct strings modules_of(const struct row *row, size_t depth, size_t kernel_frames)
{
	struct strings modules = { 0 };
	char *runs = xstrdup(row_has_named(row, "stack_modules") ? row_text_of(row, "stack_modules")
								 : "");

	for (char *rest = runs, *run; *runs && (run = strsep(&rest, ";"));) {
		char *star = strrchr(run, '*');
		uint64_t count = star ? strtoull(star + 1, NULL, 10) : 1;

		if (star)
			*star = '\0';
		for (; count && modules.count < depth; count--)
			strings_add(&modules, run);
	}
	while (modules.count < depth)
		strings_add(&modules, depth - modules.count <= kernel_frames ? KERNEL : "");
	free(runs);
	return modules;
}

static void add_locations(struct profile *profile, struct bytes *sample, const struct row *row)
{
	struct row_stack stack = row_stack(row);
	struct bytes numbers = { 0 };

	if (!stack.frames)
		stack.frames = xstrdup(row_is_other(row) ? "[other]" : "[unknown]");

	struct strings modules = modules_of(row, count_frames(stack.frames), stack.kernel_frames);

	for (size_t i = modules.count; i--;) {
		char *mark = strrchr(stack.frames, ';');

		protobuf_varint(&numbers, location_number(profile, mark ? mark + 1 : stack.frames,
							  modules.items[i]));
		if (mark)
			*mark = '\0';
	}
	protobuf_nest(sample, SAMPLE_LOCATIONS, &numbers);
	strings_free(&modules);
	free(stack.frames);
}

/* Numbers are text too: pprof would drop a 0, and show a pid as a quantity. */
static void add_label(struct profile *profile, struct bytes *sample, const struct row *row,
		      int number)
{
	const struct column *column = &row->layout->columns[number];
	struct bytes label = { 0 };

	add_text(profile, &label, LABEL_KEY, column->name);
	add_text(profile, &label, LABEL_TEXT,
		 column->unit == UNIT_TEXT
			 ? row_text(row, number)
			 : show_number(row_number(row, number), column->unit).text);
	protobuf_nest(sample, SAMPLE_LABEL, &label);
}

static void add_sample(struct profile *profile, const struct row *row)
{
	struct bytes sample = { 0 }, values = { 0 };

	add_locations(profile, &sample, row);
	for (size_t i = 0; i < profile->values.count; i++)
		protobuf_varint(&values, row_weight(row, profile->values.items[i]));
	protobuf_nest(&sample, SAMPLE_VALUES, &values);
	for (int i = 0; i < row->layout->shown_count; i++)
		if (is_key_beside_stack(row, row->layout->shown[i]))
			add_label(profile, &sample, row, row->layout->shown[i]);
	protobuf_nest(&profile->message, PROFILE_SAMPLE, &sample);
}

/* pprof takes the first mapping for the program: here, that of the heaviest stack that shows one.
 */
static void add_program(struct profile *profile)
{
	const struct table *rows = profile->report->rows;

	for (size_t i = 0; profile->modules && !profile->mappings.count && i < rows->rows.count;
	     i++) {
		struct row_stack stack = row_stack(rows->rows.items[i]);
		struct strings modules =
			modules_of(rows->rows.items[i], count_frames(stack.frames), 0);

		for (size_t at = 0; !profile->mappings.count && at < modules.count; at++)
			if (*modules.items[at] != '[' && !strstr(modules.items[at], ".so"))
				mapping_number(profile, modules.items[at]);
		strings_free(&modules);
		free(stack.frames);
	}
}

/* The file travels without standard error, so it carries what was said there. */
static void add_comments(struct profile *profile)
{
	const struct report *report = profile->report;
	struct strings comments = { 0 };

	VECTOR_ADD(comments,
		   xasprintf("%s on %s, %s", report->style.title,
			     report->host ? report->host : "several hosts", report->target));
	for (size_t i = 0; i < report->notes.count; i++)
		VECTOR_ADD(comments, xasprintf("Note: %s", report->notes.items[i]));
	for (int i = 0; i < LOSS_REASONS; i++)
		if (report->lost[i])
			VECTOR_ADD(comments, xasprintf("Lost (%s): %" PRIu64, loss_names[i],
						       report->lost[i]));
	for (size_t i = 0; i < comments.count; i++) {
		char *clean = text_clean(comments.items[i]);

		add_text(profile, &profile->message, PROFILE_COMMENT, clean);
		free(clean);
	}
	strings_free(&comments);
}

/* pprof also reads the message as it is, which is the way out if zlib cannot take it. */
static void write_gzipped(FILE *out, const struct bytes *message)
{
	z_stream stream = { .next_in = (const Bytef *)message->items,
			    .avail_in = (uInt)message->count };
	Bytef buffer[16384];

	if (message->count != stream.avail_in ||
	    deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
			 USUAL_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
		fwrite(message->items, 1, message->count, out);
		return;
	}
	for (int result = Z_OK; result == Z_OK;) {
		stream.next_out = buffer;
		stream.avail_out = sizeof(buffer);
		result = deflate(&stream, Z_FINISH);
		fwrite(buffer, 1, sizeof(buffer) - stream.avail_out, out);
	}
	deflateEnd(&stream);
}

void format_pprof(struct printer *printer, const struct report *report)
{
	struct profile profile = { .report = report, .modules = report_table(report, "modules") };

	string_number(&profile, "");
	add_types(&profile);
	add_program(&profile);
	for (size_t i = 0; profile.values.count && i < report->rows->rows.count; i++)
		add_sample(&profile, report->rows->rows.items[i]);
	protobuf_number(&profile.message, PROFILE_TIME, report->start_ns);
	protobuf_number(&profile.message, PROFILE_DURATION, report->duration_ns);
	add_comments(&profile);
	write_gzipped(printer->out, &profile.message);
	index_free(&profile.strings, NULL);
	index_free(&profile.mappings, NULL);
	index_free(&profile.locations, NULL);
	free(profile.values.items);
	free(profile.message.items);
}
