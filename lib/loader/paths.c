#include "loader/paths.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "system/mounts.h"

#define MOST_MOUNTS 4096

static const char *const beginnings[] = {
	[PATH_WHOLE] = "",
	[PATH_CUT] = "...",
	[PATH_DETACHED] = "(detached)",
};

struct path_text {
	size_t missing;
	size_t length;
	size_t beginning; /* the length of what stands before the saved text */
	char text[];
};

void paths_configure(const struct probe *probe, struct bpf_object *object,
		     struct path_globals *globals, uint32_t most_paths)
{
	struct bpf_map *parts = bpf_object__find_map_by_name(object, "path_parts");
	struct bpf_map *mounts = bpf_object__find_map_by_name(object, "mounts");

	globals->most_parts = most_paths;
	bpf_map__set_max_entries(parts,
				 loader_map_size(probe, most_paths + PATH_RESERVE + MOST_MOUNTS));
	loader_grow_on_demand(probe, parts);
	if (mounts) {
		bpf_map__set_max_entries(mounts, loader_map_size(probe, MOST_MOUNTS));
		loader_grow_on_demand(probe, mounts);
	}
}

static void keep_part(void *context, uint64_t key, const void *value)
{
	struct paths *paths = context;
	const struct path_part *part = value;
	struct path_text *path = index_get(&paths->texts, part->id);

	(void)key;
	if (!path) {
		const char *beginning = part->start == PATH_WHOLE && !part->length
						? "/"
						: beginnings[part->start % COUNT_OF(beginnings)];

		path = xcalloc(1, sizeof(*path) + strlen(beginning) + part->length + 1);
		path->missing = path->length = part->length;
		memcpy(path->text, beginning, strlen(beginning));
		path->beginning = strlen(beginning);
		index_put(&paths->texts, part->id, path);
	}
	/* Two CPUs may have saved parts from either side of a rename. */
	if (part->length != path->length || part->offset > part->length)
		return;

	size_t rest = (size_t)(part->length - part->offset);
	size_t size = rest < PATH_PART_BYTES ? rest : PATH_PART_BYTES;

	memcpy(path->text + path->beginning + part->offset, part->text, size);
	path->missing -= size;
}

const char *paths_text(const struct paths *paths, uint64_t id)
{
	const struct path_text *path = index_get(&paths->texts, id);

	return path && !path->missing ? path->text : NULL;
}

struct mount_reading {
	struct paths *paths;
	uint32_t own_namespace;
	struct mounts own; /* read when a foreign mount is first met */
};

/* Services often run in a copy of the host's namespace, and their rows belong with the host's. */
static bool is_also_ours(struct mount_reading *reading, const struct mount_record *record,
			 const char *point)
{
	if (!reading->own.count)
		mounts_read(&reading->own, "/proc/self/mountinfo");
	for (size_t i = 0; point && i < reading->own.count; i++) {
		const struct mount *own = &reading->own.items[i];
		const char *root_name = strcmp(own->root, "/") == 0 ? "/" : basename(own->root);

		if (KERNEL_DEVICE(major(own->device), minor(own->device)) == record->device &&
		    strcmp(own->point, point) == 0 &&
		    strncmp(root_name, record->root_name, sizeof(record->root_name) - 1) == 0)
			return true;
	}
	return false;
}

static void keep_mount(void *context, uint64_t key, const void *value)
{
	struct mount_reading *reading = context;
	const struct mount_record *record = value;
	const struct fstype_name *fstype = &record->fstype;

	(void)key;
	if (paths_mount(reading->paths, record->id))
		return;

	struct mount_name *mount = xcalloc(1, sizeof(*mount));

	mount->point = paths_text(reading->paths, record->id);
	snprintf(mount->fstype, sizeof(mount->fstype), "%.15s%s%.31s", fstype->type,
		 *fstype->subtype ? "." : "", fstype->subtype);
	if (record->namespace != reading->own_namespace &&
	    !is_also_ours(reading, record, mount->point))
		mount->namespace = record->namespace;
	index_put(&reading->paths->mounts, record->id, mount);
}

const struct mount_name *paths_mount(const struct paths *paths, uint64_t id)
{
	return index_get(&paths->mounts, id);
}

int paths_read(struct paths *paths, const struct probe *probe, struct bpf_object *object,
	       struct path_globals *globals, struct error *error)
{
	struct mount_reading reading = { .paths = paths, .own_namespace = globals->own_namespace };
	const struct bpf_map *mounts = bpf_object__find_map_by_name(object, "mounts");

	paths_free(paths);

	int result = loader_drain(probe->loader, bpf_object__find_map_by_name(object, "path_parts"),
				  keep_part, paths, error);

	if (!result && mounts)
		result = loader_drain(probe->loader, mounts, keep_mount, &reading, error);
	globals->parts[loader_epoch(probe->loader) & 1] = 0;
	mounts_free(&reading.own);
	return result;
}

void paths_free(struct paths *paths)
{
	index_free(&paths->texts, free);
	index_free(&paths->mounts, free);
}
