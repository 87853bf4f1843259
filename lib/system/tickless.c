#include "system/tickless.h"

#include <ctype.h>
#include <stdlib.h>

#include "system/file.h"

/* Such as "1-3,8". It is fixed at boot, and is empty or "(null)" where there are none. */
static const char *tickless_list(void)
{
	static char list[4096];
	static bool was_read;

	if (!was_read)
		file_read(list, sizeof(list), "/sys/devices/system/cpu/nohz_full");
	was_read = true;
	return list;
}

bool cpu_is_tickless(int cpu)
{
	char *end;

	for (const char *at = tickless_list(); isdigit((unsigned char)*at);
	     at = end + (*end == ',')) {
		long first = strtol(at, &end, 10);
		long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

		if (cpu >= first && cpu <= last)
			return true;
	}
	return false;
}

bool any_cpu_is_tickless(void)
{
	return isdigit((unsigned char)*tickless_list());
}
