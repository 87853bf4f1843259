#include "cmd/biosize/disk_filter.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

/* sysfs writes a slash in a disk's name as '!'. */
static void replace_all(char *text, char old, char new)
{
	while ((text = strchr(text, old)))
		*text = new;
}

static struct disk_name name_in_kernel(const char *in_sysfs)
{
	char text[sizeof(struct disk_name)] = "";
	struct disk_name name;

	strncpy(text, in_sysfs, sizeof(text) - 1);
	replace_all(text, '!', '/');
	memcpy(&name, text, sizeof(name));
	return name;
}

static int rules_of_disk(const struct block_devices *devices, const struct block_device *disk,
			 struct disk_rules *rules, struct error *error)
{
	rules->rest = rules->flushes =
		(struct rule){ .wanted = disk->chosen, .beneath = disk->beneath };
	for (size_t i = 0; i < devices->count; i++) {
		const struct block_device *part = &devices->items[i];
		bool beneath = part->beneath || disk->beneath;

		if (!part->partition || strcmp(part->disk, disk->name) != 0 ||
		    !(part->chosen || (disk->chosen && part->beneath)))
			continue;
		if (rules->count == MAX_PARTITION_RULES)
			return fail(error, STATUS_USAGE,
				    "cannot tell more than %d partitions of %s apart",
				    MAX_PARTITION_RULES, disk->name);
		rules->partitions[rules->count++] =
			(struct rule){ part->start, part->sectors,
				       part->chosen ? part->partition : 0, true, beneath };
		/* A flush is of the whole disk, whichever partition asked for it. */
		rules->flushes.wanted = true;
		rules->flushes.beneath |= beneath;
	}
	return 0;
}

int disk_filter_store(int map, const struct block_devices *devices, bool only_chosen,
		      struct error *error)
{
	bool any = only_chosen;

	for (size_t i = 0; i < devices->count; i++) {
		const struct block_device *disk = &devices->items[i];
		struct disk_rules rules = { 0 };
		struct disk_name name = name_in_kernel(disk->name);

		if (disk->partition)
			continue;
		if (rules_of_disk(devices, disk, &rules, error))
			return -1;
		if (disk->namespace && disk->beneath) {
			rules.namespace = name_in_kernel(disk->namespace);
		} else if (only_chosen ? !rules.flushes.wanted : !rules.flushes.beneath) {
			bpf_map_delete_elem(map, &name);
			continue;
		}
		if (bpf_map_update_elem(map, &name, &rules, BPF_ANY))
			return fail(error, STATUS_FAILED, "cannot store the devices to measure: %s",
				    strerror(errno));
		any = true;
	}
	return any;
}

char *disk_filter_name(const struct disk_name *disk)
{
	char *name = xstrndup((const char *)disk->words, sizeof(*disk));

	replace_all(name, '/', '!');
	return name;
}
