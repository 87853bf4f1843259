/* Sets of CPUs as sysfs spells them, such as "1-3,8". */
#pragma once

#include <stdbool.h>

struct cpu_list {
	char text[4096];
};

/* From a file in /sys/devices/system/cpu. One that is missing gives an empty list. */
void cpu_list_read(struct cpu_list *list, const char *name);
bool cpu_list_is_empty(const struct cpu_list *list);
bool cpu_list_has(const struct cpu_list *list, int cpu);
