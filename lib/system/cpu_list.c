#include "system/cpu_list.h"

#include <ctype.h>
#include <stdlib.h>

#include "system/file.h"

void cpu_list_read(struct cpu_list *list, const char *name)
{
	file_read(list->text, sizeof(list->text), "/sys/devices/system/cpu/%s", name);
}

/* The kernel writes "(null)" for some. */
bool cpu_list_is_empty(const struct cpu_list *list)
{
	return !isdigit((unsigned char)list->text[0]);
}

bool cpu_list_has(const struct cpu_list *list, int cpu)
{
	char *end;

	for (const char *at = list->text; isdigit((unsigned char)*at); at = end + (*end == ',')) {
		long first = strtol(at, &end, 10);
		long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

		if (cpu >= first && cpu <= last)
			return true;
	}
	return false;
}
