#include "system/named_cgroups.h"

#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "system/cgroup_name.h"
#include "system/cgroup_namespace.h"
#include "system/container_names.h"
#include "system/file.h"
#include "system/mounts.h"

#define DEEPEST 32

static const char *const kind_words[] = { "unit", "container", "pod" };

/* A cgroup that is a unit, container or pod itself, and no mere part of one. */
struct candidate {
	char *path;
	char *parent_folder;
	struct strings names; /* the first is the one to suggest */
	char *id;
};

struct candidates {
	struct candidate *items;
	size_t count;
	size_t capacity;
};

static void add_unit_names(struct strings *names, const char *folder)
{
	char *unit = cgroup_unit(folder);

	if (!unit)
		return;
	VECTOR_ADD(*names, unit);
	if (text_ends_with(unit, ".service"))
		VECTOR_ADD(*names, xstrndup(unit, strlen(unit) - strlen(".service")));
}

static bool differs(const char *inner, const char *outer)
{
	return inner && (!outer || strcmp(inner, outer) != 0);
}

static void add_runtime_names(struct candidate *candidate, enum name_kind kind, const char *parent)
{
	struct cgroup_name outer = cgroup_name_of(parent), name = cgroup_name_of(candidate->path);
	struct strings *names = &candidate->names;

	if (kind == NAME_OF_POD && differs(name.pod, outer.pod)) {
		if (name.namespace)
			VECTOR_ADD(*names, xasprintf("%s/%s", name.namespace, name.pod));
		strings_add(names, name.pod);
	} else if (kind == NAME_OF_CONTAINER && (differs(name.container, outer.container) ||
						 differs(name.container_id, outer.container_id))) {
		strings_add(names, name.container);
		if (name.pod)
			VECTOR_ADD(*names, xasprintf("%s/%s", name.pod, name.container));
		if (name.pod && name.namespace)
			VECTOR_ADD(*names,
				   xasprintf("%s/%s/%s", name.namespace, name.pod, name.container));
		candidate->id = name.container_id ? xstrdup(name.container_id) : NULL;
	}
	cgroup_name_free(&outer);
	cgroup_name_free(&name);
}

static void candidate_free(struct candidate *candidate)
{
	free(candidate->path);
	free(candidate->parent_folder);
	free(candidate->id);
	strings_free(&candidate->names);
}

static void candidates_free(struct candidates *all)
{
	for (size_t i = 0; i < all->count; i++)
		candidate_free(&all->items[i]);
	free(all->items);
}

/* `path` is that of the folder in its hierarchy, and empty for the root. */
static void find_candidates(struct candidates *all, enum name_kind kind, const char *folder,
			    const char *path, int levels)
{
	struct strings children = { 0 };

	file_list_folders(&children, "%s", folder);
	for (size_t i = 0; i < children.count; i++) {
		struct candidate child = { .path = xasprintf("%s/%s", path, children.items[i]),
					   .parent_folder = xstrdup(folder) };
		char *inner = xasprintf("%s/%s", folder, children.items[i]);

		if (kind == NAME_OF_UNIT)
			add_unit_names(&child.names, children.items[i]);
		else
			add_runtime_names(&child, kind, path);
		if (levels > 1)
			find_candidates(all, kind, inner, child.path, levels - 1);
		if (child.names.count)
			VECTOR_ADD(*all, child);
		else
			candidate_free(&child);
		free(inner);
	}
	strings_free(&children);
}

/* In v1, systemd has a hierarchy of its own, and every runtime uses that of the cpu controller. */
static void find_on_machine(struct candidates *all, enum name_kind kind)
{
	struct mounts mounts = { 0 };

	mounts_read(&mounts, "/proc/self/mountinfo");
	for (size_t i = 0; i < mounts.count; i++) {
		const struct mount *mount = &mounts.items[i];
		/* From a cgroup namespace, the root of the host's hierarchy is spelled "/../..". */
		bool is_whole =
			strcmp(mount->root, "/") == 0 || text_starts_with(mount->root, "/..");

		if (strcmp(mount->type, "cgroup2") == 0 ||
		    (strcmp(mount->type, "cgroup") == 0 &&
		     (text_has_word(mount->options, "name=systemd") ||
		      text_has_word(mount->options, "cpu"))))
			find_candidates(all, kind, mount->point, is_whole ? "" : mount->root,
					DEEPEST);
	}
	mounts_free(&mounts);
}

static bool has_id(const struct candidate *candidate, const char *prefix)
{
	return candidate->id && text_starts_with(candidate->id, prefix);
}

static int fail_unknown_name(const struct candidates *all, enum name_kind kind, const char *name,
			     struct error *error)
{
	struct strings known = { 0 }, near = { 0 };

	for (size_t i = 0; i < all->count; i++) {
		const struct strings *names = &all->items[i].names;
		bool is_near = suggest(name, names) || strcasestr(names->items[0], name);

		if (!strings_have(is_near ? &near : &known, names->items[0]))
			strings_add(is_near ? &near : &known, names->items[0]);
	}
	strings_free(near.count ? &known : &near);
	fail_unknown(error, kind_words[kind], name, near.count ? &near : &known);
	if (container_names_are_late())
		return error_advise(error,
				    "A runtime's files do not answer. Give the container's ID, "
				    "or use --cgroup.");
	if (all->count)
		return -1;
	return error_advise(error,
			    in_cgroup_namespace()
				    ? "rztool is in a cgroup namespace, and sees none. Run it "
				      "in the host's (--cgroupns=host)."
				    : "None is running on this machine.");
}

/*
 * Turns what the user typed into a name that only the meant ones have, now and after a restart. A
 * whole name comes before the prefix of an id. Returns NULL after an error.
 */
static char *settle_name(const struct candidates *all, enum name_kind kind, const char *typed,
			 struct error *error)
{
	const char *found = NULL;

	for (int by_id = 0; by_id < 2 && !found; by_id++)
		for (size_t i = 0; i < all->count; i++) {
			const struct candidate *one = &all->items[i];
			const char *own = by_id                 ? one->id
					  : kind == NAME_OF_POD ? one->names.items[0]
								: typed;

			if (by_id ? !has_id(one, typed) : !strings_have(&one->names, typed))
				continue;
			if (found && strcmp(found, own) != 0) {
				fail(error, STATUS_USAGE, "'%s' could be %s or %s", typed, found,
				     own);
				return NULL;
			}
			found = own;
		}
	if (!found)
		fail_unknown_name(all, kind, typed, error);
	return found ? xstrdup(found) : NULL;
}

static bool is_requested(const struct candidate *candidate, const struct name_request *request)
{
	return strings_have(&candidate->names, request->name) ||
	       (candidate->id && strcmp(candidate->id, request->name) == 0);
}

static bool has_path(const struct cgroups *cgroups, const char *path)
{
	for (size_t i = 0; i < cgroups->count; i++)
		if (strcmp(cgroups->items[i].path, path) == 0)
			return true;
	return false;
}

/* It may have gone meanwhile, which is as if it had never been found. */
static void add_path(struct cgroups *cgroups, const char *path)
{
	struct error ignored;
	size_t before = cgroups->count;

	if (!has_path(cgroups, path))
		cgroups_add(cgroups, path, &ignored);
	for (; before < cgroups->count; before++)
		cgroups->items[before].is_named = true;
}

static void watch_parent(struct named_cgroups *named, const char *folder, const char *child_path)
{
	char *path = xstrndup(child_path, (size_t)(strrchr(child_path, '/') - child_path));

	if (!strings_have(&named->parent_folders, folder)) {
		strings_add(&named->parent_folders, folder);
		strings_add(&named->parent_paths, path);
	}
	free(path);
}

int cgroups_add_named(struct cgroups *cgroups, enum name_kind kind, const char *name,
		      struct error *error)
{
	if (!*name)
		return fail(error, STATUS_USAGE, "the name is empty");

	struct candidates all = { 0 };
	char *typed = kind == NAME_OF_UNIT ? unit_unescape(name) : xstrdup(name);

	find_on_machine(&all, kind);

	struct name_request request = { kind, settle_name(&all, kind, typed, error) };

	if (request.name && !cgroups->named)
		cgroups->named = xcalloc(1, sizeof(*cgroups->named));
	if (request.name)
		VECTOR_ADD(cgroups->named->requests, request);
	for (size_t i = 0; request.name && i < all.count; i++) {
		if (!is_requested(&all.items[i], &request))
			continue;
		add_path(cgroups, all.items[i].path);
		if (kind != NAME_OF_UNIT)
			watch_parent(cgroups->named, all.items[i].parent_folder, all.items[i].path);
	}
	candidates_free(&all);
	free(typed);
	/* Without a cgroup, the target would be the whole machine. */
	if (request.name && !cgroups->count)
		return fail(error, STATUS_USAGE, "the %s '%s' has just ended", kind_words[kind],
			    name);
	return request.name ? 0 : -1;
}

bool cgroups_may_have_successors(const struct cgroups *cgroups)
{
	return cgroups->named && cgroups->named->parent_folders.count;
}

static void find_successors(const struct cgroups *cgroups, const struct name_request *request)
{
	struct named_cgroups *named = cgroups->named;
	struct candidates all = { 0 };

	for (size_t i = 0; i < named->parent_folders.count; i++)
		find_candidates(&all, request->kind, named->parent_folders.items[i],
				named->parent_paths.items[i], 1);
	for (size_t i = 0; i < all.count && named->successors.count < MOST_SUCCESSORS; i++)
		if (is_requested(&all.items[i], request) && !has_path(cgroups, all.items[i].path))
			add_path(&named->successors, all.items[i].path);
	candidates_free(&all);
}

void cgroups_follow(const struct cgroups *cgroups,
		    void (*tell)(void *context, const struct cgroup *cgroup, bool exists),
		    void *context)
{
	struct named_cgroups *named = cgroups->named;
	struct cgroups *successors = &named->successors;
	size_t kept = 0;

	for (size_t i = 0; i < successors->count; i++) {
		struct cgroup *cgroup = &successors->items[i];

		if (file_inode("%s", cgroup->directory) == cgroup->id) {
			successors->items[kept++] = *cgroup;
		} else {
			tell(context, cgroup, false);
			cgroup_free(cgroup);
		}
	}
	successors->count = kept;
	for (size_t i = 0; i < named->requests.count; i++)
		if (named->requests.items[i].kind != NAME_OF_UNIT)
			find_successors(cgroups, &named->requests.items[i]);
	for (; kept < successors->count; kept++)
		tell(context, &successors->items[kept], true);
}

void cgroups_describe_names(const struct cgroups *cgroups, FILE *out)
{
	for (size_t i = 0; cgroups->named && i < cgroups->named->requests.count; i++) {
		const struct name_request *request = &cgroups->named->requests.items[i];
		bool is_id = request->kind == NAME_OF_CONTAINER &&
			     strlen(request->name) == CONTAINER_ID_DIGITS;

		fprintf(out, " %s %.*s", kind_words[request->kind],
			is_id ? SHORT_ID_DIGITS : (int)strlen(request->name), request->name);
	}
}

void named_cgroups_free(struct named_cgroups *named)
{
	if (!named)
		return;
	for (size_t i = 0; i < named->requests.count; i++)
		free(named->requests.items[i].name);
	free(named->requests.items);
	strings_free(&named->parent_folders);
	strings_free(&named->parent_paths);
	cgroups_free(&named->successors);
	free(named);
}
