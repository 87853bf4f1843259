#include "system/family.h"

#include <unistd.h>

#include "system/worker.h"

static pid_t family_root;

void family_set_root(pid_t root)
{
	family_root = root;
}

void family_list(struct pids *pids)
{
	if (!family_root)
		return;
	list_descendants(family_root, pids);
	for (size_t i = pids->count; i--;)
		if (is_own_process(pids->items[i]))
			pids->items[i] = pids->items[--pids->count];
	if (family_root != getpid())
		VECTOR_ADD(*pids, family_root);
}
