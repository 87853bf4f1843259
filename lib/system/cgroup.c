#include "system/cgroup.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "system/cgroup_namespace.h"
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

struct hierarchy {
	const struct mount *mount;
	int number; /* -1 if the mount is no cgroup filesystem */
	char *namespace_root;
};

static bool is_mounted(const struct membership *membership, const struct mount *mount)
{
	if (!membership->hierarchy)
		return strcmp(mount->type, "cgroup2") == 0;

	char *options = xasprintf(",%s,", mount->options);
	char *option = xasprintf(",%.*s,", (int)strcspn(membership->controllers, ","),
				 membership->controllers);
	bool matches = strcmp(mount->type, "cgroup") == 0 && strstr(options, option);

	free(option);
	free(options);
	return matches;
}

static struct hierarchy hierarchy_of(const struct mount *mount)
{
	struct hierarchy found = { .mount = mount, .number = -1 };
	char text[16384];
	char *rest = text;

	if (!text_starts_with(mount->type, "cgroup"))
		return found;
	file_read(text, sizeof(text), "/proc/self/cgroup");
	for (char *line; found.number < 0 && (line = strsep(&rest, "\n"));) {
		struct membership own;

		if (membership_parse(line, &own) && is_mounted(&own, mount)) {
			found.number = (int)own.hierarchy;
			found.namespace_root = cgroup_namespace_root(mount, own.path);
		}
	}
	return found;
}

static void add_directory(struct cgroups *cgroups, const struct hierarchy *hierarchy,
			  const char *directory)
{
	const struct mount *mount = hierarchy->mount;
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
	struct cgroup cgroup = { .hierarchy = (unsigned int)hierarchy->number,
				 .id = status.st_ino,
				 .path = xasprintf("%s%s", root, inside),
				 .directory = xstrdup(real) };

	cgroup.inside = cgroup.directory + (inside - real);
	if (hierarchy->namespace_root)
		cgroup.namespace_root = xstrdup(hierarchy->namespace_root);
	VECTOR_ADD(*cgroups, cgroup);
}

/* The ways to read a name, in the order in which they are tried. */
enum spelling {
	AS_DIRECTORY,
	AS_IN_PROCFS,
	AS_ON_HOST, /* as the hooks spell it, which differs only in a cgroup namespace */
	SPELLINGS,
};

static void add_path(struct cgroups *cgroups, const struct hierarchy *hierarchy, const char *path,
		     enum spelling spelling)
{
	const char *root = hierarchy->namespace_root;
	char *absolute = xasprintf("%s%s", *path == '/' ? "" : "/", path);
	char *resolved = root ? cgroup_namespace_resolve(root, absolute) : NULL;
	const char *inside = spelling == AS_ON_HOST ? (root ? absolute : NULL)
			     : root                 ? resolved
						    : path_below(absolute, hierarchy->mount->root);

	if (inside) {
		char *directory = xasprintf("%s%s", hierarchy->mount->point, inside);

		add_directory(cgroups, hierarchy, directory);
		free(directory);
	}
	free(resolved);
	free(absolute);
}

static int fail_unknown_cgroup(const char *name, struct error *error)
{
	fail(error, STATUS_USAGE, "no such cgroup: '%s'", name);
	if (in_cgroup_namespace())
		return error_advise(
			error,
			"rztool is in a cgroup namespace, which hides the cgroups outside "
			"it and renames those inside. Run it in the host's (--cgroupns=host), "
			"or mount the host's /sys/fs/cgroup here.");
	return error_advise(
		error, "Give a directory under /sys/fs/cgroup, or a path from /proc/PID/cgroup.");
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
	for (enum spelling spelling = 0; *name && spelling < SPELLINGS && cgroups->count == before;
	     spelling++)
		for (size_t i = 0; i < mounts.count; i++) {
			struct hierarchy hierarchy = hierarchy_of(&mounts.items[i]);
			bool fits = is_line ? hierarchy.number == (int)line.hierarchy
					    : hierarchy.number >= 0;

			if (fits && spelling == AS_DIRECTORY)
				add_directory(cgroups, &hierarchy, name);
			else if (fits)
				add_path(cgroups, &hierarchy, is_line ? line.path : name, spelling);
			free(hierarchy.namespace_root);
		}
	mounts_free(&mounts);
	free(copy);
	return cgroups->count > before ? 0 : fail_unknown_cgroup(name, error);
}

static bool cgroup_holds(const struct cgroup *cgroup, const char *path)
{
	if (!cgroup->namespace_root) {
		const char *below = path_below(path, cgroup->path);

		/* What lies outside the namespace begins with a slash too. */
		return below && !path_below(below, "/..");
	}

	char *inside = cgroup_namespace_resolve(cgroup->namespace_root, path);
	bool holds = inside && path_below(inside, cgroup->inside);

	free(inside);
	return holds;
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
			    cgroup_holds(&cgroups->items[i], membership.path))
				return true;
	}
	return false;
}

void cgroups_free(struct cgroups *cgroups)
{
	for (size_t i = 0; i < cgroups->count; i++) {
		free(cgroups->items[i].path);
		free(cgroups->items[i].directory);
		free(cgroups->items[i].namespace_root);
	}
	free(cgroups->items);
	*cgroups = (struct cgroups){ 0 };
}
