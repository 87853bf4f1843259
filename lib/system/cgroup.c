#include "system/cgroup.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "system/file.h"
#include "system/mounts.h"
#include "system/worker.h"

/* One line of /proc/PID/cgroup, split in place. */
struct membership {
	unsigned int hierarchy;
	char *controllers;
	char *path;
};

static bool membership_parse(char *line, struct membership *membership)
{
	char *end;

	membership->hierarchy = (unsigned int)strtoul(line, &end, 10);
	if (end == line || *end != ':')
		return false;
	membership->controllers = end + 1;
	end = strchr(end + 1, ':');
	if (!end)
		return false;
	*end = '\0';
	membership->path = end + 1;
	return true;
}

/* What follows `top` in a path at or below it, or NULL. */
static const char *path_below(const char *path, const char *top)
{
	size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);

	if (strncmp(path, top, length) != 0 || (path[length] && path[length] != '/'))
		return NULL;
	return path + length;
}

/* The number of the hierarchy that is mounted, or -1 if it is no cgroup filesystem. */
static int hierarchy_of(const struct mount *mount)
{
	char text[16384];
	char *rest = text;
	int found = -1;

	if (strcmp(mount->type, "cgroup") != 0)
		return strcmp(mount->type, "cgroup2") == 0 ? 0 : -1;
	file_read(text, sizeof(text), "/proc/self/cgroup");

	char *options = xasprintf(",%s,", mount->options);

	for (char *line; found < 0 && (line = strsep(&rest, "\n"));) {
		struct membership membership;

		if (!membership_parse(line, &membership) || !membership.hierarchy)
			continue;

		char *option = xasprintf(",%s,", strsep(&membership.controllers, ","));

		if (strstr(options, option))
			found = (int)membership.hierarchy;
		free(option);
	}
	free(options);
	return found;
}

static void add_directory(struct cgroups *cgroups, const struct mount *mount, int hierarchy,
			  const char *directory)
{
	char real[PATH_MAX];
	struct stat status;

	if (!realpath(directory, real) || stat(real, &status) || !S_ISDIR(status.st_mode) ||
	    status.st_dev != mount->device)
		return;

	const char *inside = path_below(real, mount->point);

	if (!inside)
		return;

	const char *root = strcmp(mount->root, "/") == 0 && *inside ? "" : mount->root;

	/* A cgroup's inode number is its id. */
	VECTOR_ADD(*cgroups, (struct cgroup){ (unsigned int)hierarchy, status.st_ino,
					      xasprintf("%s%s", root, inside) });
}

static void add_path(struct cgroups *cgroups, const struct mount *mount, int hierarchy,
		     const char *path)
{
	char *absolute = xasprintf("%s%s", *path == '/' ? "" : "/", path);
	const char *inside = path_below(absolute, mount->root);

	if (inside) {
		char *directory = xasprintf("%s%s", mount->point, inside);

		add_directory(cgroups, mount, hierarchy, directory);
		free(directory);
	}
	free(absolute);
}

int cgroups_add(struct cgroups *cgroups, const char *name, struct error *error)
{
	if (path_check_answers(name, error))
		return -1;

	struct mounts mounts = { 0 };
	struct membership line;
	size_t before = cgroups->count;
	char *copy = xstrdup(name);
	bool is_line = membership_parse(copy, &line);

	mounts_read(&mounts, "/proc/self/mountinfo");
	for (int as_path = 0; *name && as_path < 2 && cgroups->count == before; as_path++)
		for (size_t i = 0; i < mounts.count; i++) {
			int hierarchy = hierarchy_of(&mounts.items[i]);

			if (hierarchy < 0 || (is_line && (unsigned int)hierarchy != line.hierarchy))
				continue;
			if (as_path)
				add_path(cgroups, &mounts.items[i], hierarchy,
					 is_line ? line.path : name);
			else
				add_directory(cgroups, &mounts.items[i], hierarchy, name);
		}
	mounts_free(&mounts);
	free(copy);
	if (cgroups->count > before)
		return 0;
	fail(error, STATUS_USAGE, "no such cgroup: '%s'", name);
	return error_advise(
		error, "Give a directory under /sys/fs/cgroup, or a path from /proc/PID/cgroup.");
}

bool cgroups_hold(const struct cgroups *cgroups, pid_t pid, pid_t tid)
{
	char text[16384];
	char *rest = text;

	file_read(text, sizeof(text), "/proc/%d/task/%d/cgroup", pid, tid);
	for (char *line; (line = strsep(&rest, "\n"));) {
		struct membership membership;

		if (!membership_parse(line, &membership))
			continue;
		for (size_t i = 0; i < cgroups->count; i++)
			if (cgroups->items[i].hierarchy == membership.hierarchy &&
			    path_below(membership.path, cgroups->items[i].path))
				return true;
	}
	return false;
}

void cgroups_free(struct cgroups *cgroups)
{
	for (size_t i = 0; i < cgroups->count; i++)
		free(cgroups->items[i].path);
	free(cgroups->items);
	*cgroups = (struct cgroups){ 0 };
}
