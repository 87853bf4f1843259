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
#include "system/named_cgroups.h"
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

/* The lines of a thread's file, to be taken one by one. */
struct memberships {
	char text[16384];
	char *rest;
};

static void memberships_read(struct memberships *all, pid_t pid, pid_t tid)
{
	if (pid)
		file_read(all->text, sizeof(all->text), "/proc/%d/task/%d/cgroup", pid, tid);
	else
		file_read(all->text, sizeof(all->text), "/proc/self/cgroup");
	all->rest = all->text;
}

static bool memberships_next(struct memberships *all, struct membership *next)
{
	for (char *line; (line = strsep(&all->rest, "\n"));)
		if (membership_parse(line, next))
			return true;
	return false;
}

/* Whether a list such as "cpu,cpuacct" has the word, which ends at a comma. */
static bool list_has(const char *list, const char *word)
{
	size_t length = strcspn(word, ",");

	for (; *list; list += strcspn(list, ","), list += *list == ',')
		if (strcspn(list, ",") == length && strncmp(list, word, length) == 0)
			return true;
	return false;
}

char *cgroup_of_thread(pid_t pid, pid_t tid, const char *controller)
{
	const char *in_v1 = NULL, *in_v2 = NULL;
	struct memberships all;

	memberships_read(&all, pid, tid);
	for (struct membership line; memberships_next(&all, &line);)
		if (!line.hierarchy)
			in_v2 = line.path;
		else if (list_has(line.controllers, controller ? controller : "cpu"))
			in_v1 = line.path;

	bool takes_v2 = !in_v1 || (!controller && in_v2 && strcmp(in_v2, "/") != 0);
	const char *path = takes_v2 ? in_v2 : in_v1;

	return path ? xstrdup(path) : NULL;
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
	return strcmp(mount->type, "cgroup") == 0 &&
	       list_has(mount->options, membership->controllers);
}

static struct hierarchy hierarchy_of(const struct mount *mount)
{
	struct hierarchy found = { .mount = mount, .number = -1 };
	struct memberships all;

	if (!text_starts_with(mount->type, "cgroup"))
		return found;
	memberships_read(&all, 0, 0);
	for (struct membership own; found.number < 0 && memberships_next(&all, &own);)
		if (is_mounted(&own, mount)) {
			found.number = (int)own.hierarchy;
			found.namespace_root = cgroup_namespace_root(mount, own.path);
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
				 .directory = xstrdup(real),
				 .options = xstrdup(mount->options) };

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
	struct memberships all;

	memberships_read(&all, pid, tid);
	for (struct membership line; memberships_next(&all, &line);)
		for (size_t i = 0; i < cgroups->count; i++)
			if (cgroups->items[i].hierarchy == line.hierarchy &&
			    cgroup_holds(&cgroups->items[i], line.path))
				return true;
	return cgroups->named && cgroups->named->successors.count &&
	       cgroups_hold(&cgroups->named->successors, pid, tid);
}

bool cgroups_list_folders(const struct cgroups *cgroups, const char *controller,
			  struct strings *folders)
{
	for (size_t i = 0; i < cgroups->count; i++) {
		const char *path = cgroups->items[i].path, *folder = NULL;
		bool is_held = false;

		for (size_t j = 0; j < cgroups->count; j++) {
			const struct cgroup *other = &cgroups->items[j];

			if (strcmp(path, other->path) != 0)
				is_held |= path_below(path, other->path) != NULL;
			else if (!folder &&
				 (controller
					  ? other->hierarchy && list_has(other->options, controller)
					  : !other->hierarchy))
				folder = other->directory;
		}
		if (!folder) {
			strings_free(folders);
			return false;
		}
		if (!is_held && !strings_have(folders, folder))
			strings_add(folders, folder);
	}
	return true;
}

void cgroup_free(struct cgroup *cgroup)
{
	free(cgroup->path);
	free(cgroup->directory);
	free(cgroup->options);
	free(cgroup->namespace_root);
}

void cgroups_free(struct cgroups *cgroups)
{
	for (size_t i = 0; i < cgroups->count; i++)
		cgroup_free(&cgroups->items[i]);
	named_cgroups_free(cgroups->named);
	free(cgroups->items);
	*cgroups = (struct cgroups){ 0 };
}
