#include "system/cgroup_name.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "system/container_names.h"
#include "system/file.h"

#define HEX_DIGITS "0123456789abcdef"
#define LXC_PREFIX "lxc.payload."

/* A static pod's uid has no dashes. */
#define SHORTEST_UID 32
#define LONGEST_UID 36

static void replace(char **text, char *with)
{
	free(*text);
	*text = with;
}

static char *copy_of(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

char *unit_unescape(const char *name)
{
	char *plain = xstrdup(name), *out = plain;

	for (; *name; name++) {
		bool is_escape = text_starts_with(name, "\\x") &&
				 strspn(name + 2, HEX_DIGITS) >= 2 &&
				 !text_starts_with(name + 2, "00");

		*out++ =
			is_escape ? (char)strtol((char[]){ name[2], name[3], 0 }, NULL, 16) : *name;
		name += is_escape ? 3 : 0;
	}
	*out = '\0';
	return plain;
}

static bool is_unit(const char *folder)
{
	const char *suffix = strrchr(folder, '.');

	return suffix && suffix != folder &&
	       text_has_word(".service .scope .slice .socket .mount .swap", suffix);
}

/* Steps to the next folder of a path, and returns a copy of its name; NULL at the end. */
static char *next_folder(const char **rest)
{
	const char *start = *rest + strspn(*rest, "/");

	*rest = strchrnul(start, '/');
	return *rest == start ? NULL : xstrndup(start, (size_t)(*rest - start));
}

/* `*below` becomes what follows the unit in the path. */
static char *find_unit(const char *path, const char **below)
{
	char *unit = NULL;

	for (char *folder; (folder = next_folder(&path)); free(folder))
		if (is_unit(folder)) {
			/* systemd puts this before a name that a controller's file could have. */
			replace(&unit, unit_unescape(folder + (*folder == '_')));
			*below = path;
		}
	return unit;
}

char *cgroup_unit(const char *path)
{
	const char *below;

	return find_unit(path, &below);
}

/* ID, RUNTIME-ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID. A container's monitor is not in it. */
static char *container_id_in(const char *folder)
{
	size_t end = strlen(folder) - (text_ends_with(folder, ".scope") ? strlen(".scope") : 0);

	if (end < CONTAINER_ID_DIGITS || strstr(folder, "conmon"))
		return NULL;

	const char *id = folder + end - CONTAINER_ID_DIGITS;

	if (strspn(id, HEX_DIGITS) != CONTAINER_ID_DIGITS ||
	    (id != folder && !strchr("-:", id[-1])))
		return NULL;
	return xstrndup(id, CONTAINER_ID_DIGITS);
}

/* podUID, or kubepods-CLASS-podUID.slice with underscores for the dashes. */
static char *pod_uid_in(const char *folder)
{
	const char *mark = text_starts_with(folder, "pod") ? folder
			   : strstr(folder, "kubepods")    ? strstr(folder, "-pod")
							   : NULL;

	if (!mark)
		return NULL;
	mark += strlen("pod") + (*mark == '-');

	size_t length = strspn(mark, HEX_DIGITS "-_");

	if (length != SHORTEST_UID && length != LONGEST_UID)
		return NULL;

	char *uid = xstrndup(mark, length);

	for (char *at = uid; (at = strchr(at, '_'));)
		*at = '-';
	return uid;
}

static void take_pod(struct cgroup_name *name, const struct runtime_names *found)
{
	if (!found->pod)
		return;
	replace(&name->pod, xstrdup(found->pod));
	replace(&name->namespace, copy_of(found->namespace));
}

/* Takes the id. In nested containers, an inner one counts only if this machine has its name. */
static bool take_container(struct cgroup_name *name, char *id)
{
	const struct runtime_names *found = container_names(id);

	if (name->container && !found->container && !found->pod) {
		free(id);
		return false;
	}
	replace(&name->container,
		found->container ? xstrdup(found->container) : xstrndup(id, SHORT_ID_DIGITS));
	replace(&name->container_id, id);
	take_pod(name, found);
	return true;
}

/* For a pod whose own folder the kubelet does not name. */
static void ask_containers_of_pod(struct cgroup_name *name, const char *path, int length)
{
	struct strings children = { 0 };

	file_list_names(&children, "/sys/fs/cgroup%.*s/*", length, path);
	file_list_names(&children, "/sys/fs/cgroup/*%.*s/*", length, path);
	for (size_t i = 0; i < children.count && !name->pod; i++) {
		char *id = container_id_in(children.items[i]);

		if (id)
			take_pod(name, container_names(id));
		free(id);
	}
	strings_free(&children);
}

/* `*below` becomes what follows the container, or else the pod, in the path. */
static struct cgroup_name find_names(const char *path, const char **below)
{
	struct cgroup_name name = { .unit = find_unit(path, below) };
	const char *rest = path, *below_pod = NULL;
	char *uid = NULL;

	for (char *folder; (folder = next_folder(&rest)); free(folder)) {
		char *id = container_id_in(folder);

		if (!uid && !name.container && (uid = pod_uid_in(folder)))
			*below = below_pod = rest;
		if (id && take_container(&name, id))
			*below = rest;
		if (text_starts_with(folder, LXC_PREFIX) && !name.container) {
			name.container = xstrdup(folder + strlen(LXC_PREFIX));
			*below = rest;
		}
	}
	if (uid && !name.pod)
		take_pod(&name, pod_names(uid));
	if (uid && !name.pod)
		ask_containers_of_pod(&name, path, (int)(below_pod - path));
	if (uid && !name.pod)
		name.pod = xstrdup(uid);
	free(uid);
	return name;
}

struct cgroup_name cgroup_name_of(const char *path)
{
	const char *below;

	return find_names(path, &below);
}

void cgroup_name_free(struct cgroup_name *name)
{
	free(name->unit);
	free(name->container);
	free(name->container_id);
	free(name->pod);
	free(name->namespace);
	*name = (struct cgroup_name){ 0 };
}

char *cgroup_title(const char *path)
{
	const char *below = path;
	struct cgroup_name name = find_names(path, &below);
	char *title;
	size_t size;
	FILE *out = memory_stream(&title, &size);

	if ((name.container || name.pod) && *below)
		fprintf(out, "%s in ", below + 1);
	if (name.container)
		fprintf(out, "container %s%s", name.container, name.pod ? " of " : "");
	if (name.pod)
		fprintf(out, "pod %s%s%s", name.namespace ? name.namespace : "",
			name.namespace ? "/" : "", name.pod);
	if (!name.container && !name.pod)
		fprintf(out, "%s%s", name.unit ? name.unit : "", below);
	memory_stream_close(out);
	cgroup_name_free(&name);
	return title;
}
