#include "system/mounts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/memory.h"
#include "system/file.h"

/* The kernel writes white space and backslashes as three octal digits. */
static char *unescape(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++) {
		if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
			in += 3;
		} else {
			*out++ = *in;
		}
	}
	*out = '\0';
	return text;
}

static bool mount_parse(struct mount *mount)
{
	enum {
		ID,
		PARENT,
		DEVICE,
		ROOT,
		POINT,
		BEFORE_DASH
	};
	char *fields[BEFORE_DASH], *rest = mount->line, *minor;
	char *after_dash = strstr(rest, " - ");

	if (!after_dash)
		return false;
	after_dash += strlen(" - ");
	for (int i = 0; i < BEFORE_DASH; i++)
		if (!(fields[i] = strsep(&rest, " ")))
			return false;
	mount->id = (int)strtol(fields[ID], NULL, 10);

	unsigned long major = strtoul(fields[DEVICE], &minor, 10);

	mount->device = makedev(major, strtoul(minor + (*minor == ':'), NULL, 10));
	mount->root = unescape(fields[ROOT]);
	mount->point = unescape(fields[POINT]);
	mount->type = strsep(&after_dash, " ");

	char *source = strsep(&after_dash, " ");

	mount->source = source ? unescape(source) : NULL;
	mount->options = strsep(&after_dash, " \n");
	return mount->options;
}

int mounts_read(struct mounts *mounts, const char *path)
{
	FILE *file = file_stream("%s", path);
	char *line = NULL;
	size_t size = 0;

	if (!file)
		return -1;
	while (getline(&line, &size, file) > 0) {
		struct mount mount = { .line = xstrdup(line) };

		if (mount_parse(&mount))
			VECTOR_ADD(*mounts, mount);
		else
			free(mount.line);
	}
	free(line);
	fclose(file);
	return 0;
}

void mounts_free(struct mounts *mounts)
{
	for (size_t i = 0; i < mounts->count; i++)
		free(mounts->items[i].line);
	free(mounts->items);
	*mounts = (struct mounts){ 0 };
}
