#include "system/container_names.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/index.h"
#include "system/file.h"
#include "system/worker.h"

#define PATIENCE_NS (200 * NS_PER_MS)
#define LARGEST_FILE (32 << 20)
#define MOST_CACHED 8192
#define LONGEST_FILE_NAME 255

/* The kubelet cuts a long file name, and with it the id. */
#define FEWEST_DIGITS 8

/* A runtime may write its file a moment after it makes the cgroup. Each retry waits twice as long.
 */
#define FIRST_RETRY_NS (50 * NS_PER_MS)
#define LONGEST_RETRY_NS (10 * NS_PER_S)

/* /run is in memory, so its files go on answering while those on a disk do not. */
enum place {
	IN_RUN,
	IN_VAR,
	PLACES,
};

struct lookup {
	struct io_job job;
	enum place place;
	bool is_pod;
	char *id;
	const char *root;
	struct runtime_names names;
};

struct entry {
	struct runtime_names names;
	uint64_t retry_at;
	uint64_t retry_ns;
};

static struct {
	struct index entries;
	struct lookup *blocked[PLACES];
} cache;

static json_t *load_json(const char *root, const char *path_format, const char *id)
{
	char *path = xasprintf(path_format, id);
	int fd = file_open(O_RDONLY | O_NONBLOCK, "%s%s", root, path);
	struct stat status;
	json_t *json = NULL;

	free(path);
	if (fd < 0)
		return NULL;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= LARGEST_FILE) {
		char *text = xcalloc(1, (size_t)status.st_size + 1);
		ssize_t length = read(fd, text, (size_t)status.st_size);

		/* An unlimited rlimit in there is too large for an integer. */
		if (length > 0)
			json = json_loadb(text, (size_t)length,
					  JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
		explicit_bzero(text, (size_t)status.st_size);
		free(text);
	}
	close(fd);
	return json;
}

static char *copy_of(const json_t *value)
{
	const char *text = json_string_value(value);

	return text && *text ? xstrndup(text, LONGEST_FILE_NAME) : NULL;
}

static bool is_known(const struct runtime_names *names)
{
	return names->container || names->pod;
}

static void read_annotations(struct lookup *lookup)
{
	static const char *const paths[] = {
		"/run/containerd/io.containerd.runtime.v2.task/k8s.io/%s/config.json",
		"/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io/%s/config.json",
		"/run/containers/storage/overlay-containers/%s/userdata/config.json",
	};
	/* Those of containerd, and of CRI-O. */
	static const char *const keys[][3] = {
		{ "io.kubernetes.cri.container-name", "io.kubernetes.cri.sandbox-name",
		  "io.kubernetes.cri.sandbox-namespace" },
		{ "io.kubernetes.container.name", "io.kubernetes.pod.name",
		  "io.kubernetes.pod.namespace" },
	};

	for (size_t i = 0; i < COUNT_OF(paths) && !is_known(&lookup->names); i++) {
		json_t *config = load_json(lookup->root, paths[i], lookup->id);
		const json_t *annotations = json_object_get(config, "annotations");

		for (size_t k = 0; k < COUNT_OF(keys) && !is_known(&lookup->names); k++)
			if (json_object_get(annotations, keys[k][1]))
				lookup->names = (struct runtime_names){
					copy_of(json_object_get(annotations, keys[k][0])),
					copy_of(json_object_get(annotations, keys[k][1])),
					copy_of(json_object_get(annotations, keys[k][2])),
				};
		json_decref(config);
	}
}

/* Splits "A_B_C" in place. No name of Kubernetes has an underscore. */
static bool split_in_three(char *text, char *parts[3])
{
	for (int i = 0; i < 3; i++)
		parts[i] = strsep(&text, "_");
	return parts[2] && !text && *parts[0] && *parts[1] && *parts[2];
}

/* POD_NAMESPACE_CONTAINER-ID.log */
static void read_container_logs(struct lookup *lookup)
{
	struct strings files = { 0 };

	file_list_names(&files, "%s/var/log/containers/*-%.*s*.log", lookup->root, FEWEST_DIGITS,
			lookup->id);
	for (size_t i = 0; i < files.count && !is_known(&lookup->names); i++) {
		char *digits = strrchr(files.items[i], '-'), *parts[3];
		size_t length = strlen(digits + 1) - strlen(".log");

		*digits++ = '\0';
		if (length >= FEWEST_DIGITS && strncmp(digits, lookup->id, length) == 0 &&
		    split_in_three(files.items[i], parts))
			lookup->names =
				(struct runtime_names){ xstrdup(parts[2]), xstrdup(parts[0]),
							xstrdup(parts[1]) };
	}
	strings_free(&files);
}

/* NAMESPACE_POD_UID */
static void read_pod_logs(struct lookup *lookup)
{
	struct strings folders = { 0 };
	char *parts[3];

	file_list_names(&folders, "%s/var/log/pods/*_%s", lookup->root, lookup->id);
	if (folders.count && split_in_three(folders.items[0], parts))
		lookup->names =
			(struct runtime_names){ NULL, xstrdup(parts[1]), xstrdup(parts[0]) };
	strings_free(&folders);
}

static void read_docker(struct lookup *lookup)
{
	json_t *config =
		load_json(lookup->root, "/var/lib/docker/containers/%s/config.v2.json", lookup->id);
	char *name = copy_of(json_object_get(config, "Name"));

	if (name && name[*name == '/'])
		lookup->names.container = xstrdup(name + (*name == '/'));
	free(name);
	json_decref(config);
}

static void read_podman(struct lookup *lookup)
{
	static const char *const lists[] = { "containers", "volatile-containers" };

	for (size_t i = 0; i < COUNT_OF(lists) && !is_known(&lookup->names); i++) {
		json_t *list = load_json(lookup->root,
					 "/var/lib/containers/storage/overlay-containers/%s.json",
					 lists[i]);

		for (size_t at = 0; at < json_array_size(list) && !is_known(&lookup->names); at++) {
			const json_t *container = json_array_get(list, at);
			const char *id = json_string_value(json_object_get(container, "id"));

			if (id && strcmp(id, lookup->id) == 0)
				lookup->names.container = copy_of(
					json_array_get(json_object_get(container, "names"), 0));
		}
		json_decref(list);
	}
}

static void read_under_root(struct lookup *lookup)
{
	static void (*const on_disk[])(struct lookup *) = { read_container_logs, read_docker,
							    read_podman };

	if (lookup->is_pod)
		read_pod_logs(lookup);
	else if (lookup->place == IN_RUN)
		read_annotations(lookup);
	else
		for (size_t i = 0; i < COUNT_OF(on_disk) && !is_known(&lookup->names); i++)
			on_disk[i](lookup);
}

/* In a container that shares the host's pids, the host's files are below its first process. */
static void look_up(struct io_job *job)
{
	struct lookup *lookup = (struct lookup *)job;

	lookup->root = "";
	read_under_root(lookup);
	lookup->root = "/proc/1/root";
	if (!is_known(&lookup->names) &&
	    file_inode("/proc/1/ns/mnt") != file_inode("/proc/self/ns/mnt"))
		read_under_root(lookup);
}

static void names_free(struct runtime_names *names)
{
	free(names->container);
	free(names->pod);
	free(names->namespace);
	*names = (struct runtime_names){ 0 };
}

static void lookup_free(struct lookup *lookup)
{
	names_free(&lookup->names);
	free(lookup->id);
	free(lookup);
}

static bool is_blocked(enum place place)
{
	if (cache.blocked[place] && io_job_is_done(&cache.blocked[place]->job)) {
		lookup_free(cache.blocked[place]);
		cache.blocked[place] = NULL;
	}
	return cache.blocked[place];
}

/* While one lookup is blocked, no other is tried in that place. */
static void search(enum place place, const char *id, bool is_pod, struct runtime_names *names)
{
	if (is_blocked(place))
		return;

	struct lookup *lookup = xcalloc(1, sizeof(*lookup));

	*lookup = (struct lookup){ .place = place, .is_pod = is_pod, .id = xstrdup(id) };
	io_job_start(&lookup->job, look_up);
	if (!io_job_await(&lookup->job, &(struct patience){ PATIENCE_NS, 2 * PATIENCE_NS })) {
		cache.blocked[place] = lookup;
		return;
	}
	if (is_known(&lookup->names)) {
		*names = lookup->names;
		lookup->names = (struct runtime_names){ 0 };
	}
	lookup_free(lookup);
}

static void entry_free(void *entry)
{
	names_free(&((struct entry *)entry)->names);
	free(entry);
}

static const struct runtime_names *names_of(const char *id, bool is_pod)
{
	struct entry *entry = index_get(&cache.entries, hash_text(is_pod, id));

	if (!entry) {
		if (cache.entries.count >= MOST_CACHED)
			index_free(&cache.entries, entry_free);
		entry = xcalloc(1, sizeof(*entry));
		entry->retry_ns = FIRST_RETRY_NS;
		index_put(&cache.entries, hash_text(is_pod, id), entry);
	}
	if (is_known(&entry->names) || monotonic_ns() < entry->retry_at)
		return &entry->names;
	for (enum place place = is_pod ? IN_VAR : IN_RUN;
	     place < PLACES && !is_known(&entry->names); place++)
		search(place, id, is_pod, &entry->names);
	entry->retry_at = monotonic_ns() + entry->retry_ns;
	if (entry->retry_ns < LONGEST_RETRY_NS)
		entry->retry_ns *= 2;
	return &entry->names;
}

const struct runtime_names *container_names(const char *id)
{
	return names_of(id, false);
}

const struct runtime_names *pod_names(const char *uid)
{
	return names_of(uid, true);
}

bool container_names_are_late(void)
{
	return is_blocked(IN_RUN) || is_blocked(IN_VAR);
}
