#include "system/tickless.h"

#include "system/cpu_list.h"

/* They are fixed at boot. */
static const struct cpu_list *tickless_cpus(void)
{
	static struct cpu_list list;
	static bool was_read;

	if (!was_read)
		cpu_list_read(&list, "nohz_full");
	was_read = true;
	return &list;
}

bool cpu_is_tickless(int cpu)
{
	return cpu_list_has(tickless_cpus(), cpu);
}

bool any_cpu_is_tickless(void)
{
	return !cpu_list_is_empty(tickless_cpus());
}
