#include "counters/stacking.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static bool has_entry(const char *class, const char *name, const char *folder, const char *prefix)
{
	char path[PATH_MAX];
	bool found = false;

	snprintf(path, sizeof(path), "/sys/class/%s/%s/%s", class, name, folder);

	DIR *entries = opendir(path);

	if (!entries)
		return false;
	for (struct dirent *entry; !found && (entry = readdir(entries));)
		found = entry->d_name[0] != '.' && text_starts_with(entry->d_name, prefix);
	closedir(entries);
	return found;
}

bool device_is_stacked(enum devices kind, const char *name)
{
	char disk[DEVICE_NAME_SIZE];

	if (kind != DEVICES_DISKS)
		return kind == DEVICES_LINKS && has_entry("net", name, "", "lower_");
	snprintf(disk, sizeof(disk), "%s", name);
	for (char *slash; (slash = strchr(disk, '/'));)
		*slash = '!';
	/* These two appear before the devices below them are joined. */
	return text_starts_with(disk, "dm-") || text_starts_with(disk, "md") ||
	       has_entry("block", disk, "", "partition") || has_entry("block", disk, "slaves", "");
}
