/* together PROGRAM...: drives several probes through one window, and prints each one's JSON. */
#include <stdlib.h>

#include "run/runner.h"
#include "loader/open.h"

static const char *const names[] = { "runqlat", "syscalls", "schedlat" };

static enum delivery print_all(void *context, struct report *reports, struct error *error)
{
	struct printer printer = { .out = stdout };

	(void)context, (void)error;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		format_json(&printer, &reports[i]);
	return DELIVERED;
}

int main(int argc, char **argv)
{
	struct settings settings = SETTINGS_DEFAULT;
	struct probe *probes[COUNT_OF(names)];
	struct signals signals;
	struct error error;

	settings.target.program = argv + 1;
	settings.format = FORMAT_JSON;
	settings.interval_ns = 100 * NS_PER_MS;
	if (argc < 2 || signals_open(&signals, &error))
		return STATUS_USAGE;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		probes[i] = probe_new(command_find(names[i], &error), &settings);
		if (probe_configure(probes[i], &error) || probe_open(probes[i], &error))
			return error_print(&error);
	}

	struct run run = { .settings = &settings,
			   .probes = probes,
			   .probe_count = COUNT_OF(names),
			   .interval_ns = settings.interval_ns,
			   .signals = &signals,
			   .reader_fd = -1,
			   .deliver = print_all };

	return run_window(&run, &error) ? error_print(&error) : STATUS_OK;
}
