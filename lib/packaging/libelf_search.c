/*
 * The libelf.a of elfutils 0.192 calls these functions and does not hold them. They are weak and
 * are linked after it, so a libelf that has its own keeps those.
 */
#include <search.h>
#include <stddef.h>

/* A lock may follow the root. libelf has zeroed it, and no two threads here share an ELF file. */
struct search_tree {
	void *root;
};

void eu_search_tree_init(struct search_tree *tree);
void eu_search_tree_fini(struct search_tree *tree, void (*free_node)(void *));

__attribute__((weak)) void eu_search_tree_init(struct search_tree *tree)
{
	tree->root = NULL;
}

__attribute__((weak)) void eu_search_tree_fini(struct search_tree *tree, void (*free_node)(void *))
{
	tdestroy(tree->root, free_node);
	tree->root = NULL;
}
