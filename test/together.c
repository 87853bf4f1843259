/* together PROGRAM...: drives the parts of a probe through one window, and prints each one's JSON.
 */
#include <stdlib.h>

#include "run/runner.h"
#include "loader/open.h"

static const char *const names[] = { "runqlat", "syscalls", "schedlat" };

static int read_nothing(struct probe *probe, struct report *report, struct error *error)
{
	(void)probe, (void)report, (void)error;
	return 0;
}

static enum delivery print_parts(void *context, struct report *report, struct error *error)
{
	const struct probe *whole = context;
	struct printer printer = { .out = stdout };

	(void)report, (void)error;
	for (size_t i = 0; i < whole->parts.count; i++)
		format_json(&printer, whole->parts.items[i]->report);
	return DELIVERED;
}

int main(int argc, char **argv)
{
	struct settings settings = SETTINGS_DEFAULT;
	const struct command command = { .name = "together",
					 .without_total = true,
					 .read = read_nothing };
	struct probe whole = { .command = &command, .settings = &settings };
	struct signals signals;
	struct error error;

	settings.target.program = argv + 1;
	settings.format = FORMAT_JSON;
	settings.interval_ns = 100 * NS_PER_MS;
	if (argc < 2 || signals_open(&signals, false, &error))
		return STATUS_USAGE;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		struct probe *part = probe_new(command_find(names[i], &error), &settings);

		VECTOR_ADD(whole.parts, part);
		if (probe_configure(part, &error) || probe_open(part, &error))
			return error_print(&error);
	}

	struct run run = { .settings = &settings,
			   .probe = &whole,
			   .interval_ns = settings.interval_ns,
			   .signals = &signals,
			   .reader_fd = -1,
			   .deliver = print_parts,
			   .context = &whole };

	return run_window(&run, &error) ? error_print(&error) : STATUS_OK;
}
