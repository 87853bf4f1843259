#include "cmd/syscalls/listing.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/suggest.h"
#include "base/text.h"
#include "system/syscall_names.h"
#include "system/tracefs.h"
#include "system/rights.h"

enum {
	ARGUMENT_NAME,
	ARGUMENT_TYPE,
	ARGUMENT_END,
};

enum {
	LIST_NUMBER,
	LIST_SYSCALL,
	LIST_ABI,
	LIST_ARGUMENTS,
	LIST_CALL,
	LIST_SIGNATURE,
	LIST_END,
};

static const struct column argument_columns[ARGUMENT_END + 1] = {
	[ARGUMENT_NAME] = { KEY_COLUMN("name", NULL, UNIT_TEXT),
			    .help = "Its name in the kernel's source." },
	[ARGUMENT_TYPE] = { LABEL_COLUMN("type", NULL, UNIT_TEXT), .help = "Its C type there." },
};

static const struct shape argument_shape = { .columns = argument_columns };

static const struct column list_columns[LIST_END + 1] = {
	[LIST_NUMBER] = { KEY_COLUMN("number", "NUMBER", UNIT_ID),
			  .help = "The call's number in its ABI." },
	[LIST_SYSCALL] = { LABEL_COLUMN("syscall", NULL, UNIT_TEXT), .help = "Its name." },
	[LIST_ABI] = { KEY_COLUMN("abi", NULL, UNIT_TEXT),
		       .help = "This machine's own, or with --all any that it can run." },
	[LIST_ARGUMENTS] = { LIST_COLUMN("arguments", &argument_shape),
			     .help = "Its arguments, in order; null if the kernel does not say." },
	[LIST_CALL] = { LABEL_COLUMN("call", "SYSCALL", UNIT_TEXT), .flags = TEXT_ONLY },
	[LIST_SIGNATURE] = { LABEL_COLUMN("signature", "ARGUMENTS", UNIT_TEXT),
			     .flags = TEXT_ONLY },
};

const struct shape syscall_list_shape = {
	.name = "rows",
	.help = "With --list, the rows are the calls themselves, by number.",
	.columns = list_columns,
};

/* tracefs goes by the function that serves a call, which is not always named after it. */
static const struct {
	const char *call;
	const char *function;
} other_names[] = {
	{ "stat", "newstat" },           { "fstat", "newfstat" },
	{ "lstat", "newlstat" },         { "uname", "newuname" },
	{ "sendfile", "sendfile64" },    { "umount2", "umount" },
	{ "fadvise64", "fadvise64_64" }, { "personality", "arm64_personality" },
};

static bool is_listed(const struct syscall_listing *listing, struct syscall_id call)
{
	return syscall_known_name(call) && (call.abi == ABI_NATIVE || listing->with_foreign_abis);
}

static bool matches(const char *pattern, struct syscall_id call)
{
	char *end;
	long number = strtol(pattern, &end, 10);

	if (end > pattern && !*end)
		return number == call.number;
	return fnmatch(pattern, syscall_known_name(call), 0) == 0;
}

/* The calls of all ABIs, in the order of the list. */
#define CALLS (SYSCALL_SLOTS)

static struct syscall_id call_at(int position)
{
	return (struct syscall_id){ position % SYSCALL_NUMBERS, position / SYSCALL_NUMBERS };
}

static bool mark_matches(const struct syscall_listing *listing, const char *pattern,
			 bool marks[CALLS])
{
	bool found = false;

	for (int i = 0; i < CALLS; i++)
		if (is_listed(listing, call_at(i)) && matches(pattern, call_at(i)))
			marks[i] = found = true;
	return found;
}

/* A word that is no call's name or number is looked for inside names. */
static bool mark_pattern(const struct syscall_listing *listing, const char *pattern,
			 bool marks[CALLS])
{
	if (mark_matches(listing, pattern, marks))
		return true;
	if (strpbrk(pattern, "*?[") || !pattern[strspn(pattern, "0123456789")])
		return false;

	char *inside = xasprintf("*%s*", pattern);
	bool found = mark_matches(listing, inside, marks);

	free(inside);
	return found;
}

int fail_unknown_syscall(const char *word, struct error *error)
{
	struct strings known = { 0 };

	for (int i = 0; i < SYSCALL_NUMBERS; i++)
		if (syscall_known_name(call_at(i)))
			strings_add(&known, syscall_known_name(call_at(i)));
	return fail_unknown(error, "syscall", word, &known);
}

int syscall_listing_check(const struct syscall_listing *listing, struct error *error)
{
	bool marks[CALLS];

	for (size_t i = 0; i < listing->patterns.count; i++)
		if (!mark_pattern(listing, listing->patterns.items[i], marks))
			return fail_unknown_syscall(listing->patterns.items[i], error);
	return 0;
}

static FILE *open_format_of(int tracefs, const char *function)
{
	char *event = xasprintf("syscalls/sys_enter_%s", function);
	FILE *format = tracefs_event_file(tracefs, event, "format");

	free(event);
	return format;
}

static FILE *open_format(int tracefs, const char *call)
{
	FILE *format = NULL;

	for (size_t i = 0; i < COUNT_OF(other_names); i++)
		if (strcmp(other_names[i].call, call) == 0)
			format = open_format_of(tracefs, other_names[i].function);
	return format ? format : open_format_of(tracefs, call);
}

/* Cuts a line such as "\tfield:const char * filename;\toffset:24;..." in place. */
static bool parse_argument(char *line, const char **type, const char **name)
{
	static const char lead[] = "\tfield:";

	if (!text_starts_with(line, lead))
		return false;
	line[strcspn(line, ";")] = '\0';

	char *space = strrchr(line, ' ');

	if (!space)
		return false;
	*space = '\0';
	*type = line + strlen(lead);
	*name = space + 1;
	/* The rest are tracing's own: a header, and copies of what arguments point to. */
	return !text_starts_with(*name, "common_") && strcmp(*name, "__syscall_nr") != 0 &&
	       !text_starts_with(*type, "__data_loc");
}

static void set_arguments(struct row *row, FILE *format, bool with_types)
{
	struct table *arguments = row_list(row, LIST_ARGUMENTS);
	char *line = NULL, *signature;
	size_t capacity = 0, size;
	FILE *text = memory_stream(&signature, &size);
	const char *type, *name;

	while (getline(&line, &capacity, format) > 0) {
		if (!parse_argument(line, &type, &name))
			continue;

		struct row *argument = row_new(arguments->layout);

		fputs(arguments->rows.count ? ", " : "", text);
		if (with_types)
			fprintf(text, "%s%s", type, text_ends_with(type, "*") ? "" : " ");
		fputs(name, text);
		row_set_text(argument, ARGUMENT_NAME, name);
		row_set_text(argument, ARGUMENT_TYPE, type);
		table_append(arguments, argument);
	}
	memory_stream_close(text);
	row_set_text(row, LIST_SIGNATURE, size ? signature : "void");
	free(signature);
	free(line);
}

/* Returns whether the kernel described the call. */
static bool add_call(struct table *table, struct syscall_id call, int tracefs, bool with_types)
{
	struct row *row = row_new(table->layout);
	const char *name = syscall_known_name(call);
	char *with_abi = xasprintf("%s:%s", syscall_abi_name(call.abi), name);
	FILE *format = tracefs >= 0 && call.abi == ABI_NATIVE ? open_format(tracefs, name) : NULL;

	row_set(row, LIST_NUMBER, (uint64_t)call.number);
	row_set_text(row, LIST_SYSCALL, name);
	row_set_text(row, LIST_ABI, syscall_abi_name(call.abi));
	row_set_text(row, LIST_CALL, call.abi == ABI_NATIVE ? name : with_abi);
	if (format) {
		set_arguments(row, format, with_types);
		fclose(format);
	}
	free(with_abi);
	table_append(table, row);
	return row_has(row, LIST_ARGUMENTS);
}

/* tracefs, if it tells this user about system calls. Otherwise -1, and a note says why. */
static int open_descriptions(struct report *report)
{
	int tracefs = tracefs_open();
	FILE *sample = tracefs < 0 ? NULL : open_format(tracefs, "read");

	if (sample) {
		fclose(sample);
		return tracefs;
	}

	int cause = errno;
	bool is_denied = cause == EPERM || cause == EACCES;

	if (tracefs_is_locked_down())
		report_note(report,
			    "arguments come from tracefs, which the kernel's lockdown closes");
	else if (is_denied && is_full_root())
		report_note(report, "arguments come from tracefs, and %s",
			    policy_that_refused(cause));
	else if (is_denied)
		report_note(report, "arguments come from tracefs, which this user can neither read "
				    "nor mount; run it with sudo to see them");
	else
		report_note(report, "arguments need tracefs with CONFIG_FTRACE_SYSCALLS: %s",
			    strerror(cause));
	if (tracefs >= 0)
		close(tracefs);
	return -1;
}

void syscall_listing_fill(const struct syscall_listing *listing, struct report *report)
{
	int tracefs = open_descriptions(report);
	bool marks[CALLS] = { 0 }, all_described = true;

	if (!listing->patterns.count)
		mark_matches(listing, "*", marks);
	for (size_t i = 0; i < listing->patterns.count; i++)
		mark_pattern(listing, listing->patterns.items[i], marks);
	for (int i = 0; i < CALLS; i++)
		if (marks[i])
			all_described &=
				add_call(report->rows, call_at(i), tracefs, listing->with_types);
	if (tracefs < 0)
		return;
	if (!all_described)
		report_note(report,
			    "the kernel gives no arguments for calls that it lacks, nor for "
			    "those of a foreign ABI");
	close(tracefs);
}
