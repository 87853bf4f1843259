#include "cmd/fslat/mount_filter.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/suggest.h"
#include "base/text.h"
#include "system/file.h"
#include "system/worker.h"

#define MOST_LISTED_BYTES 700

int option_mount(void *field, const char *value, struct error *error)
{
	if (!*value)
		return fail(error, STATUS_USAGE, "the path is empty");
	strings_add(field, value);
	return 0;
}

static uint32_t device_of(const struct mount *mount)
{
	return KERNEL_DEVICE(major(mount->device), minor(mount->device));
}

/* The last of several at one point covers the others. */
static const struct mount *mount_at(const struct mounts *mounts, const char *path)
{
	size_t length = strlen(path);

	while (length > 1 && path[length - 1] == '/')
		length--;
	for (size_t i = mounts->count; i-- > 0;)
		if (strlen(mounts->items[i].point) == length &&
		    strncmp(mounts->items[i].point, path, length) == 0)
			return &mounts->items[i];
	return NULL;
}

static const struct mount *mount_above(const struct mounts *mounts, const char *path)
{
	char *folder = xstrdup(path);
	const struct mount *mount = NULL;

	for (char *slash; !mount && (slash = strrchr(folder, '/'));) {
		*slash = '\0';
		mount = mount_at(mounts, *folder ? folder : "/");
	}
	free(folder);
	return mount;
}

static bool is_kernel_interface(const struct mount *mount)
{
	return text_starts_with(mount->point, "/proc/") || text_starts_with(mount->point, "/sys/");
}

static int fail_unknown_mount(const struct mounts *mounts, const char *typed, const char *real,
			      struct error *error)
{
	const struct mount *above = real ? mount_above(mounts, real) : NULL;
	const char *separator = " ";
	size_t size, left_out = 0;
	char *remedy;
	FILE *out = memory_stream(&remedy, &size);

	if (above)
		fprintf(out, "It is no mount point, but lies on '%s'. ", above->point);
	fputs("Mounted:", out);
	for (size_t i = 0; i < mounts->count; i++) {
		const struct mount *mount = &mounts->items[i];

		if (mount_at(mounts, mount->point) != mount)
			continue;
		if (is_kernel_interface(mount) ||
		    (size_t)ftell(out) + strlen(mount->point) > MOST_LISTED_BYTES) {
			left_out++;
			continue;
		}
		fprintf(out, "%s%s", separator, mount->point);
		separator = ", ";
	}
	if (left_out)
		fprintf(out, " and %zu more, which findmnt lists", left_out);
	memory_stream_close(out);
	fail(error, STATUS_USAGE, "unknown mount '%s'", typed);
	error_advise(error, "%s.", remedy);
	free(remedy);
	return -1;
}

static void add_mount(struct mount_filter *filter, const struct mount *mount)
{
	VECTOR_ADD(filter->devices, device_of(mount));
	strings_add(&filter->path_fstypes, mount->type);
}

/* Of /proc/PID/root/PATH, returns /PATH; otherwise NULL. */
static const char *path_in_process(const char *path)
{
	if (!text_starts_with(path, "/proc/"))
		return NULL;

	const char *pid = path + strlen("/proc/"), *rest = pid + strspn(pid, "0123456789");

	if (rest == pid || !text_starts_with(rest, "/root"))
		return NULL;
	rest += strlen("/root");
	return !*rest ? "/" : *rest == '/' ? rest : NULL;
}

static int choose_foreign_mount(struct mount_filter *filter, const char *typed, struct error *error)
{
	char *table = xasprintf("%.*s/mountinfo", (int)(strstr(typed, "/root") - typed), typed);
	struct mounts mounts = { 0 };
	int result = mounts_read(&mounts, table);
	const struct mount *mount = mount_at(&mounts, path_in_process(typed));

	filter->has_foreign_mount = true;
	if (result)
		fail(error, STATUS_USAGE, "cannot read %s: %s", table, strerror(errno));
	else if (mount)
		add_mount(filter, mount);
	else
		result = fail_unknown_mount(&mounts, typed, NULL, error);
	mounts_free(&mounts);
	free(table);
	return result;
}

static int choose_mount(struct mount_filter *filter, const char *typed, struct error *error)
{
	if (path_in_process(typed))
		return choose_foreign_mount(filter, typed, error);

	/* By its spelling first: to resolve a path on a hung filesystem is to hang as well. */
	const struct mount *mount = mount_at(&filter->mounts, typed);

	if (!mount && path_check_answers(typed, error))
		return -1;

	char *real = mount ? NULL : realpath(typed, NULL);
	int result = 0;

	if (real)
		mount = mount_at(&filter->mounts, real);
	if (mount)
		add_mount(filter, mount);
	else
		result = fail_unknown_mount(&filter->mounts, typed, real, error);
	free(real);
	return result;
}

static void add_once(struct strings *strings, const char *text)
{
	if (!strings_have(strings, text))
		strings_add(strings, text);
}

bool kernel_has_fstype(const char *fstype)
{
	char known[8192];
	char *line = xasprintf("\t%.*s\n", (int)strcspn(fstype, "."), fstype);
	bool found =
		file_read(known, sizeof(known), "/proc/filesystems") > 0 && strstr(known, line);

	free(line);
	return found && (!strchr(fstype, '.') || text_starts_with(fstype, "fuse"));
}

/* A type that is not mounted here may be in a container, or later; only the kernel must know it. */
static int check_fstype(const struct mount_filter *filter, const char *fstype, struct error *error)
{
	struct strings mounted = { 0 };

	if (kernel_has_fstype(fstype))
		return 0;
	for (size_t i = 0; i < filter->mounts.count; i++)
		add_once(&mounted, filter->mounts.items[i].type);
	return fail_unknown(error, "filesystem type", fstype, &mounted);
}

static bool has_wanted_fstype(const struct mount_filter *filter, const char *fstype)
{
	char *family = xstrndup(fstype, strcspn(fstype, "."));
	bool wanted = !filter->fstypes.count || strings_have(&filter->fstypes, fstype) ||
		      strings_have(&filter->fstypes, family);

	free(family);
	return wanted;
}

static int check_options_agree(const struct mount_filter *filter, struct error *error)
{
	for (size_t i = 0; i < filter->paths.count; i++)
		if (!has_wanted_fstype(filter, filter->path_fstypes.items[i])) {
			fail(error, STATUS_USAGE, "--mount: '%s' is %s, which --fstype leaves out",
			     filter->paths.items[i], filter->path_fstypes.items[i]);
			return error_advise(error, "An operation must match both; give only one.");
		}
	return 0;
}

int mount_filter_resolve(struct mount_filter *filter, struct error *error)
{
	if (!filter->paths.count && !filter->fstypes.count)
		return 0;
	if (mounts_read(&filter->mounts, "/proc/self/mountinfo"))
		return fail(error, STATUS_FAILED, "cannot read /proc/self/mountinfo: %s",
			    strerror(errno));
	for (size_t i = 0; i < filter->paths.count; i++)
		if (choose_mount(filter, filter->paths.items[i], error))
			return error_prefix(error, "--mount");
	for (size_t i = 0; i < filter->fstypes.count; i++)
		if (check_fstype(filter, filter->fstypes.items[i], error))
			return error_prefix(error, "--fstype");
	/* The kernel has two names for each, and few people mean only one. */
	if (strings_have(&filter->fstypes, "nfs"))
		add_once(&filter->fstypes, "nfs4");
	if (strings_have(&filter->fstypes, "fuse"))
		add_once(&filter->fstypes, "fuseblk");
	return check_options_agree(filter, error);
}

static void resize(struct bpf_object *object, const char *map, size_t entries)
{
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, map), (uint32_t)entries + 1);
}

void mount_filter_configure(const struct mount_filter *filter, struct bpf_object *object,
			    struct mount_choice *choice)
{
	choice->by_device = filter->devices.count > 0;
	choice->by_fstype = filter->fstypes.count > 0;
	resize(object, "wanted_devices", filter->devices.count);
	resize(object, "wanted_fstypes", filter->fstypes.count);
	resize(object, "mount_points", 2 * filter->mounts.count);
}

static bool is_chosen(const struct mount_filter *filter, const struct mount *mount)
{
	bool by_device = !filter->devices.count;

	for (size_t i = 0; i < filter->devices.count; i++)
		by_device |= filter->devices.items[i] == device_of(mount);
	return by_device && has_wanted_fstype(filter, mount->type);
}

bool mount_filter_misjudges_paths(const struct mount_filter *filter)
{
	for (size_t i = 0; i < filter->mounts.count; i++) {
		const struct mount *mount = &filter->mounts.items[i];
		const struct mount *above = strlen(mount->point) >= MOUNT_PREFIX_BYTES
						    ? mount_above(&filter->mounts, mount->point)
						    : NULL;

		if (above && is_chosen(filter, above) != is_chosen(filter, mount))
			return true;
	}
	return false;
}

static int put(struct bpf_object *object, const char *map, const void *key, uint8_t value)
{
	return bpf_map_update_elem(bpf_object__find_map_fd_by_name(object, map), key, &value,
				   BPF_ANY);
}

/* Once with its NUL and once with a slash, so that /data does not cover /database. */
static int put_point(struct bpf_object *object, const char *point, bool chosen)
{
	size_t length = strcmp(point, "/") == 0 ? 0 : strlen(point);
	struct mount_prefix prefix = { .bits = 8 * ((uint32_t)length + 1) };

	if (length >= sizeof(prefix.text))
		return 0;
	memcpy(prefix.text, point, length);

	int result = put(object, "mount_points", &prefix, chosen);

	prefix.text[length] = '/';
	return result ? result : put(object, "mount_points", &prefix, chosen);
}

static int put_fstype(struct bpf_object *object, const char *fstype)
{
	struct fstype_name name = { 0 };
	const char *dot = strchrnul(fstype, '.');

	snprintf(name.type, sizeof(name.type), "%.*s", (int)(dot - fstype), fstype);
	snprintf(name.subtype, sizeof(name.subtype), "%s", *dot ? dot + 1 : "");
	return put(object, "wanted_fstypes", &name, true);
}

int mount_filter_fill(const struct mount_filter *filter, struct bpf_object *object,
		      struct error *error)
{
	const struct mounts *mounts = &filter->mounts;
	int result = 0;

	for (size_t i = 0; !result && i < filter->devices.count; i++)
		result = put(object, "wanted_devices", &filter->devices.items[i], true);
	for (size_t i = 0; !result && i < filter->fstypes.count; i++)
		result = put_fstype(object, filter->fstypes.items[i]);
	for (size_t i = 0; !result && i < mounts->count; i++)
		result = put_point(object, mounts->items[i].point,
				   is_chosen(filter, &mounts->items[i]));
	return result ? fail(error, STATUS_FAILED, "cannot set the filter of mounts: %s",
			     strerror(-result))
		      : 0;
}

void mount_filter_free(struct mount_filter *filter)
{
	strings_free(&filter->paths);
	strings_free(&filter->fstypes);
	strings_free(&filter->path_fstypes);
	free(filter->devices.items);
	mounts_free(&filter->mounts);
}
