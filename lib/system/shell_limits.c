#include "system/shell_limits.h"

#include <sys/resource.h>

#include "base/memory.h"

static struct {
	int resource;
	bool is_known;
	struct rlimit original;
} limits[] = { { .resource = RLIMIT_NOFILE }, { .resource = RLIMIT_MEMLOCK } };

void shell_limits_raise(void)
{
	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		struct rlimit *original = &limits[i].original;

		limits[i].is_known = getrlimit(limits[i].resource, original) == 0;
		if (limits[i].is_known)
			setrlimit(limits[i].resource,
				  &(struct rlimit){ original->rlim_max, original->rlim_max });
	}
}

/* Before Linux 5.11, libbpf raises the hard limit on locked memory too. This undoes that as well.
 */
void shell_limits_restore_in_child(void)
{
	for (size_t i = 0; i < COUNT_OF(limits); i++)
		if (limits[i].is_known)
			setrlimit(limits[i].resource, &limits[i].original);
}
