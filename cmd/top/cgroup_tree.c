#include "cmd/top/cgroup_tree.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "system/file.h"
#include "system/mounts.h"

#define DEEPEST 64

static const char *const v1_names[TOP_CONTROLLERS] = { "cpu", "blkio", "memory", "pids" };
static const char *const v2_names[TOP_CONTROLLERS] = { "cpu", "io", "memory", "pids" };

struct folder {
	const struct mount *mount;
	const char *inside;       /* the path past the mount point */
	unsigned int controllers; /* as bits */
	int depth;
	struct cgroup_node *nodes[TOP_CONTROLLERS]; /* its parent's, until it has its own */
};

static unsigned int controllers_in(const char *list, const char *const *names)
{
	unsigned int found = 0;

	for (int i = 0; i < TOP_CONTROLLERS; i++)
		found |= (unsigned int)text_has_word(list, names[i]) << i;
	return found;
}

static unsigned int controllers_in_file(const char *folder, const char *name)
{
	char list[256];

	file_read(list, sizeof(list), "%s/%s", folder, name);
	return controllers_in(list, v2_names);
}

static bool is_v2(const struct mount *mount)
{
	return strcmp(mount->type, "cgroup2") == 0;
}

static uint64_t key_of(enum top_controller controller, uint32_t id)
{
	return hash_word(0, (uint64_t)controller << 32 | id);
}

struct cgroup_node *cgroup_tree_find(const struct cgroup_tree *tree, enum top_controller controller,
				     uint32_t id)
{
	return index_get(&tree->by_id, key_of(controller, id));
}

static struct cgroup_node *add_node(struct cgroup_tree *tree, const struct folder *folder,
				    enum top_controller controller, uint32_t id)
{
	struct cgroup_node *node = cgroup_tree_find(tree, controller, id);
	const char *root = folder->mount->root;

	/* A second mount of the hierarchy shows it again. */
	if (node && node->walk == tree->walk)
		return node;

	bool is_new = !node && tree->walk > 1;

	if (!node) {
		node = xcalloc(1, sizeof(*node));
		index_put(&tree->by_id, key_of(controller, id), node);
	}
	/* v1 lets a cgroup be renamed. */
	free(node->folder);
	free(node->path);
	node->folder = xasprintf("%s%s", folder->mount->point, folder->inside);
	node->path = xasprintf("%s%s", strcmp(root, "/") == 0 && *folder->inside ? "" : root,
			       folder->inside);
	node->controller = controller;
	node->id = id;
	node->is_v2 = is_v2(folder->mount);
	node->is_new = is_new;
	node->parent = folder->nodes[controller];
	node->walk = tree->walk;
	VECTOR_ADD(tree->nodes, node);
	return node;
}

static void walk_folder(struct cgroup_tree *tree, struct folder folder);

static void walk_children(struct cgroup_tree *tree, const struct folder *parent, const char *path)
{
	struct strings names = { 0 };

	file_list_folders(&names, "%s", path);
	for (size_t i = 0; i < names.count; i++) {
		char *inside = xasprintf("%s/%s", parent->inside, names.items[i]);
		struct folder child = *parent;

		child.inside = inside;
		child.depth++;
		walk_folder(tree, child);
		free(inside);
	}
	strings_free(&names);
}

static void walk_folder(struct cgroup_tree *tree, struct folder folder)
{
	char *path = xasprintf("%s%s", folder.mount->point, folder.inside);
	int fd = file_open(O_PATH, "%s", path);
	struct stat status;
	bool exists = fd >= 0 && fstat(fd, &status) == 0;

	if (fd >= 0)
		close(fd);
	/* A cgroup's inode number is its id. */
	for (int i = 0; exists && i < TOP_CONTROLLERS; i++)
		if (folder.controllers >> i & 1)
			folder.nodes[i] = add_node(tree, &folder, i, (uint32_t)status.st_ino);

	/* Most are leaves, whose dozens of files need not be listed. */
	bool has_children = exists && status.st_nlink != 2 && folder.depth < DEEPEST;

	if (has_children && is_v2(folder.mount))
		folder.controllers &= controllers_in_file(path, "cgroup.subtree_control");
	if (has_children && folder.controllers)
		walk_children(tree, &folder, path);
	free(path);
}

static void walk_mount(struct cgroup_tree *tree, const struct mount *mount)
{
	struct folder top = { .mount = mount, .inside = "" };

	if (is_v2(mount)) {
		top.controllers = controllers_in_file(mount->point, "cgroup.controllers");
		tree->counts_refusals_at_forker = text_has_word(mount->options, "pids_localevents");
	} else if (strcmp(mount->type, "cgroup") == 0) {
		top.controllers = controllers_in(mount->options, v1_names);
	}
	if (top.controllers)
		walk_folder(tree, top);
}

static void node_free(void *item)
{
	struct cgroup_node *node = item;

	free(node->folder);
	free(node->path);
	free(node);
}

void cgroup_tree_walk(struct cgroup_tree *tree)
{
	struct cgroup_tree earlier = *tree;
	struct mounts mounts = { 0 };

	tree->nodes = (typeof(tree->nodes)){ 0 };
	tree->walk++;
	mounts_read(&mounts, "/proc/self/mountinfo");
	for (size_t i = 0; i < mounts.count; i++)
		walk_mount(tree, &mounts.items[i]);
	mounts_free(&mounts);
	for (size_t i = 0; i < earlier.nodes.count; i++) {
		struct cgroup_node *node = earlier.nodes.items[i];

		if (node->walk == tree->walk)
			continue;
		index_remove(&tree->by_id, key_of(node->controller, node->id));
		node_free(node);
	}
	free(earlier.nodes.items);
}

void cgroup_tree_want(struct cgroup_tree *tree, const __u32 ids[TOP_CONTROLLERS])
{
	for (int i = 0; i < TOP_CONTROLLERS; i++)
		index_put(&tree->wanted, key_of(i, ids[i]), tree);
}

void cgroup_tree_mark_wanted(struct cgroup_tree *tree)
{
	for (size_t i = 0; i < tree->wanted.size; i++) {
		const struct index_entry *entry = &tree->wanted.slots[i];

		for (struct cgroup_node *node = entry->value ? index_get(&tree->by_id, entry->key)
							     : NULL;
		     node; node = node->parent)
			node->holds_target = true;
	}
	index_free(&tree->wanted, NULL);
}

const struct cgroup_node *cgroup_lowest_memory_limit(const struct cgroup_node *node)
{
	const struct cgroup_node *lowest = NULL;

	/* Of equal limits the outer one fills first. */
	for (; node; node = node->parent)
		if (node->memory_limit && (!lowest || node->memory_limit <= lowest->memory_limit))
			lowest = node;
	return lowest;
}

void cgroup_tree_free(struct cgroup_tree *tree)
{
	index_free(&tree->by_id, node_free);
	index_free(&tree->wanted, NULL);
	free(tree->nodes.items);
}
