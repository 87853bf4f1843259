#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/help.h"
#include "loader/open.h"
#include "run/measure.h"
#include "run/watchdog.h"
#include "system/priority.h"
#include "system/shell_limits.h"
#include "system/worker.h"

static bool is_one_of(const char *word, const char *name, const char *option, const char *letter)
{
	return strcmp(word, name) == 0 || strcmp(word, option) == 0 || strcmp(word, letter) == 0;
}

/* Or a BPF map would take the number of a closed stream. Writes to it still fail. */
static void reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
			exit(STATUS_FAILED);
}

static int run_parsed(struct probe *probe, const struct strings *operands)
{
	struct error error;

	if (probe->command->run)
		return probe->command->run(probe->state, operands);
	if (!probe->settings->no_boost)
		priority_raise();
	watchdog_start();
	return probe_configure(probe, &error) ? error_print(&error) : measure(probe);
}

static int run_command(const struct command *command, int argc, char **argv)
{
	struct settings settings = SETTINGS_DEFAULT;
	struct probe *probe = probe_new(command, &settings);
	struct arguments arguments = { .command = command,
				       .settings = &settings,
				       .state = probe->state };
	struct error error;
	int status = STATUS_OK;

	if (!command->run)
		workers_enable();
	if (arguments_parse(&arguments, argc, argv, &error))
		status = error_print(&error);
	else if (arguments.wants_help)
		help_command(stdout, command);
	else
		status = run_parsed(probe, &arguments.operands);
	probe_free(probe);
	strings_free(&arguments.operands);
	settings_free(&settings);
	return status;
}

static int dispatch(int argc, char **argv)
{
	struct error error;

	if (argc < 2) {
		help_overview(stderr);
		return STATUS_USAGE;
	}
	if (is_one_of(argv[1], "version", "--version", "-V")) {
		puts("rztool " RZTOOL_VERSION);
		return STATUS_OK;
	}

	bool wants_help = is_one_of(argv[1], "help", "--help", "-h");

	if (wants_help && argc == 2) {
		help_overview(stdout);
		return STATUS_OK;
	}

	const struct command *command = command_find(argv[wants_help ? 2 : 1], &error);

	if (!command && argv[1][0] == '-' && !wants_help) {
		fail(&error, STATUS_USAGE, "the command comes first, before '%s'", argv[1]);
		error_advise(&error, "For example: rztool runqlat -d 10");
	}
	if (!command)
		return error_print(&error);
	if (!wants_help)
		return run_command(command, argc - 1, argv + 1);
	help_command(stdout, command);
	return STATUS_OK;
}

int main(int argc, char **argv)
{
	struct error error;

	shell_limits_raise();
	reserve_standard_streams();

	int status = dispatch(argc, argv);

	if (fflush(stdout) || ferror(stdout)) {
		fail(&error, STATUS_FAILED, "cannot write to standard output: %s", strerror(errno));
		status = error_print(&error);
	}
	priority_finish();
	workers_finish(status);
	return status;
}
