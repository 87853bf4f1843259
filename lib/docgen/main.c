/* docgen FOLDER, run from the top of the source tree. */
#include <stdlib.h>

#include "docgen/docgen.h"

#define OVERVIEW_TEMPLATE "lib/docgen/rztool.1.in"

static FILE *open_or_die(const char *path, const char *mode)
{
	FILE *file = fopen(path, mode);

	if (!file) {
		perror(path);
		exit(STATUS_FAILED);
	}
	return file;
}

static FILE *create(char *path)
{
	FILE *file = open_or_die(path, "w");

	free(path);
	return file;
}

static void finish(FILE *file)
{
	if (ferror(file) || fclose(file)) {
		perror("docgen");
		exit(STATUS_FAILED);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*write)(FILE *out);
	} shells[] = {
		{ "rztool.bash", complete_bash },
		{ "_rztool", complete_zsh },
		{ "rztool.fish", complete_fish },
	};
	const char *top = argc > 1 ? argv[1] : ".";
	FILE *template = open_or_die(OVERVIEW_TEMPLATE, "r");
	FILE *out = create(xasprintf("%s/man/rztool.1", top));

	man_overview(out, template);
	finish(template);
	finish(out);
	for (size_t i = 0; commands[i]; i++) {
		out = create(xasprintf("%s/man/rztool-%s.1", top, commands[i]->name));
		man_command(out, commands[i]);
		finish(out);
	}
	for (size_t i = 0; i < COUNT_OF(shells); i++) {
		out = create(xasprintf("%s/completions/%s", top, shells[i].name));
		shells[i].write(out);
		finish(out);
	}
	return STATUS_OK;
}
