/*
 * What a static libelf calls, and gets from here. The functions are weak and are linked after it,
 * so a libelf that has its own keeps those.
 */
#include <search.h>
#include <stdlib.h>

#define WEAK __attribute__((weak))

/* A lock may follow the root. libelf has zeroed it, and no two threads here share an ELF file. */
struct search_tree {
	void *root;
};

/* The libelf.a of elfutils 0.192 lacks these. */
WEAK void eu_search_tree_init(struct search_tree *tree);
WEAK void eu_search_tree_fini(struct search_tree *tree, void (*free_node)(void *));
WEAK void *eu_tsearch(const void *key, struct search_tree *tree, comparison_fn_t compare);
WEAK void *eu_tdelete(const void *key, struct search_tree *tree, comparison_fn_t compare);

void eu_search_tree_init(struct search_tree *tree)
{
	tree->root = NULL;
}

void eu_search_tree_fini(struct search_tree *tree, void (*free_node)(void *))
{
	tdestroy(tree->root, free_node);
	tree->root = NULL;
}

void *eu_tsearch(const void *key, struct search_tree *tree, comparison_fn_t compare)
{
	return tsearch(key, &tree->root, compare);
}

void *eu_tdelete(const void *key, struct search_tree *tree, comparison_fn_t compare)
{
	return tdelete(key, &tree->root, compare);
}

/*
 * A newer libelf can pack and unpack sections with zstd, which would add 700 kB. rztool asks for
 * neither, so every such call fails.
 */
WEAK void *ZSTD_createCCtx(void);
WEAK size_t ZSTD_freeCCtx(void *context);
WEAK size_t ZSTD_compressStream2(void *context, void *output, void *input, int directive);
WEAK size_t ZSTD_decompress(void *output, size_t capacity, const void *input, size_t size);
WEAK unsigned int ZSTD_isError(size_t result);

#define ZSTD_FAILURE ((size_t)-1)

void *ZSTD_createCCtx(void)
{
	return NULL;
}

size_t ZSTD_freeCCtx(void *context)
{
	(void)context;
	return 0;
}

size_t ZSTD_compressStream2(void *context, void *output, void *input, int directive)
{
	(void)context, (void)output, (void)input, (void)directive;
	return ZSTD_FAILURE;
}

size_t ZSTD_decompress(void *output, size_t capacity, const void *input, size_t size)
{
	(void)output, (void)capacity, (void)input, (void)size;
	return ZSTD_FAILURE;
}

unsigned int ZSTD_isError(size_t result)
{
	return result == ZSTD_FAILURE;
}
