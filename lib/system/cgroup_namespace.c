#include "system/cgroup_namespace.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "system/file.h"

#define FIRST_CGROUP_NAMESPACE 0xEFFFFFFBU
#define UP "/.."

bool in_cgroup_namespace(void)
{
	ino_t inode = file_inode("/proc/self/ns/cgroup");

	return inode && inode != FIRST_CGROUP_NAMESPACE;
}

/* Moves `*path` past the steps up with which it begins, and counts them. */
static size_t take_steps_up(const char **path)
{
	size_t steps = 0;

	for (; strcmp(*path, UP) == 0 || text_starts_with(*path, UP "/"); *path += strlen(UP))
		steps++;
	return steps;
}

char *cgroup_namespace_resolve(const char *root, const char *path)
{
	const char *end = root + strlen(root);

	for (size_t steps = take_steps_up(&path); end && steps; steps--)
		end = memrchr(root, '/', (size_t)(end - root));
	return end ? xasprintf("%.*s%s", (int)(end - root), root, strcmp(path, "/") ? path : "")
		   : NULL;
}

static bool holds_rztool(const struct mount *mount, const char *root, const char *own_path)
{
	char *inside = cgroup_namespace_resolve(root, own_path), *line = NULL;
	FILE *file = file_stream("%s%s/cgroup.procs", mount->point, inside ? inside : "");
	bool is_found = false;
	size_t size;

	while (file && !is_found && getline(&line, &size, file) > 0)
		is_found = strtol(line, NULL, 10) == getpid();
	if (file)
		fclose(file);
	free(line);
	free(inside);
	return is_found;
}

/* Only its depth is known, so each folder that deep is tried. */
static char *search(const struct mount *mount, const char *inside, size_t depth,
		    const char *own_path)
{
	if (!depth)
		return holds_rztool(mount, inside, own_path) ? xstrdup(inside) : NULL;

	char *path = xasprintf("%s%s", mount->point, inside), *found = NULL;
	DIR *folder = opendir(path);

	for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
		if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
		    strcmp(entry->d_name, "..") == 0)
			continue;

		char *below = xasprintf("%s/%s", inside, entry->d_name);

		found = search(mount, below, depth - 1, own_path);
		free(below);
	}
	if (folder)
		closedir(folder);
	free(path);
	return found;
}

char *cgroup_namespace_root(const struct mount *mount, const char *own_path)
{
	const char *rest = mount->root;
	size_t depth = take_steps_up(&rest);

	return depth && !*rest ? search(mount, "", depth, own_path) : NULL;
}
