#include "cmd/account/mark_search.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/index.h"
#include "base/text.h"
#include "system/file.h"

#define LOCAL_LIBRARIES "/usr/local/lib"

/* Returns 0 or an errno. */
static int add_candidate(struct mark_search *search, const char *path, const char *name)
{
	struct stat status;

	if (stat(path, &status))
		return errno;
	if (!S_ISREG(status.st_mode))
		return ENOEXEC;

	uint64_t inode = hash_word(hash_word(0, status.st_dev), status.st_ino);

	VECTOR_ADD(search->found,
		   (struct candidate){ .path = xstrdup(path),
				       .name = xstrdup(name),
				       .is_guessed = search->file.is_guessed,
				       .device = search->file.device,
				       .inode = inode,
				       .version = hash_word(inode, timespec_ns(status.st_ctim)) });
	return 0;
}

static void add_candidates(struct mark_search *search, struct strings *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		add_candidate(search, paths->items[i], paths->items[i]);
	strings_free(paths);
}

/* Adds the first file of that name in a list such as PATH. Returns whether there was one. */
static bool find_in(struct strings *found, const char *name, const char *list, const char *origin)
{
	for (size_t length; list && *list; list += length + (list[length] == ':')) {
		size_t skipped = text_starts_with(list, "$ORIGIN")     ? strlen("$ORIGIN")
				 : text_starts_with(list, "${ORIGIN}") ? strlen("${ORIGIN}")
								       : 0;

		length = strcspn(list, ":");

		char *path = xasprintf("%s%.*s/%s",
				       skipped  ? origin
				       : length ? ""
						: ".",
				       (int)(length - skipped), list + skipped, name);
		bool exists = access(path, F_OK) == 0;

		if (exists)
			strings_add(found, path);
		free(path);
		if (exists)
			return true;
	}
	return false;
}

/* The system's own folders are left out: what is missed here is found once it is mapped. */
static void find_libraries(struct strings *found, const char *path, const struct elf_marks *marks)
{
	char *origin = realpath(path, NULL);

	if (!origin)
		return;
	*strrchr(origin, '/') = '\0';
	for (size_t i = 0; i < marks->libraries.count; i++) {
		const char *name = marks->libraries.items[i];
		bool is_found = find_in(found, name, getenv("LD_LIBRARY_PATH"), origin);

		for (size_t f = 0; !is_found && f < marks->folders.count; f++)
			is_found = find_in(found, name, marks->folders.items[f], origin);
		if (strchr(name, '/'))
			strings_add(found, name);
		else if (!is_found)
			find_in(found, name, LOCAL_LIBRARIES, origin);
	}
	free(origin);
}

static void find_program(struct strings *found, const char *word)
{
	if (!strchr(word, '/'))
		find_in(found, word, getenv("PATH"), "");
	else if (access(word, X_OK) == 0)
		strings_add(found, word);
}

static void list_program(struct io_job *job)
{
	struct mark_search *search = (struct mark_search *)job;
	struct strings paths = { 0 };

	find_program(&paths, search->file.path);
	add_candidates(search, &paths);
}

static void list_named(struct io_job *job)
{
	struct mark_search *search = (struct mark_search *)job;

	search->cause = add_candidate(search, search->file.path, search->file.name);
}

static void list_mapping(struct mark_search *search, char *line)
{
	char *rest, *name = strchr(line, '/'), device[16];
	unsigned long long start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

	if (!name || rest[strlen(" rw")] != 'x' || sscanf(rest, "%*s %*s %15s", device) != 1)
		return;
	name[strcspn(name, "\n")] = '\0';
	__atomic_store_n(&search->file.device, hash_text(0, device), __ATOMIC_RELAXED);
	for (size_t i = 0; i < MOST_STALLED_SEARCHES; i++)
		if (search->stalled_devices[i] == search->file.device) {
			strings_add(&search->left_out, name);
			return;
		}

	/* The first reaches a file that was deleted or replaced, but needs more rights. */
	char *paths[] = { xasprintf("/proc/%d/map_files/%llx-%llx", search->pid, start, end),
			  xasprintf("/proc/%d/root%s", search->pid, name) };
	int cause = add_candidate(search, paths[0], name);

	if (cause == EPERM || cause == EACCES)
		cause = add_candidate(search, paths[1], name);
	search->unreadable += cause && cause != ENOEXEC;
	free(paths[0]);
	free(paths[1]);
}

static void list_mapped(struct io_job *job)
{
	struct mark_search *search = (struct mark_search *)job;
	FILE *maps = file_stream("/proc/%d/maps", search->pid);
	char *line = NULL;
	size_t size, lines = 0;

	for (; maps && getline(&line, &size, maps) > 0; lines++)
		list_mapping(search, line);
	search->unreadable += !lines;
	if (maps)
		fclose(maps);
	free(line);
}

/* Whoever owns the path may have put a FIFO or a device there by now, so look before opening. */
static int open_regular(const char *path)
{
	int handle = open(path, O_PATH | O_CLOEXEC), fd = -1, cause = ENOEXEC;
	struct stat status;

	if (handle < 0)
		return -1;
	if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode)) {
		fd = open(file_path_of(handle).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		cause = errno;
	}
	close(handle);
	errno = cause;
	return fd;
}

static void read_marks(struct io_job *job)
{
	struct mark_search *search = (struct mark_search *)job;
	struct strings libraries = { 0 };

	search->fd = open_regular(search->file.path);
	if (search->fd < 0) {
		search->cause = errno;
		return;
	}
	elf_marks_read(&search->marks, search->fd);
	if (!search->marks.sites.count)
		close(search->fd);
	if (search->file.is_guessed)
		find_libraries(&libraries, search->file.path, &search->marks);
	add_candidates(search, &libraries);
}

static void attach_marks(struct io_job *job)
{
	struct mark_search *search = (struct mark_search *)job;

	search->cause = uprobes_attach(search->uprobes, search->fd, &search->marks);
	close(search->fd);
}

void mark_search_start(struct mark_search *search, enum search_step step)
{
	static void (*const steps[])(struct io_job *) = {
		[LIST_MAPPED] = list_mapped,   [LIST_PROGRAM] = list_program,
		[LIST_NAMED] = list_named,     [READ_MARKS] = read_marks,
		[ATTACH_MARKS] = attach_marks,
	};

	search->step = step;
	io_job_start(&search->job, steps[step]);
}

void mark_search_free(struct mark_search *search)
{
	for (size_t i = 0; i < search->found.count; i++) {
		free(search->found.items[i].path);
		free(search->found.items[i].name);
	}
	free(search->found.items);
	free(search->file.path);
	free(search->file.name);
	strings_free(&search->left_out);
	elf_marks_free(&search->marks);
	free(search);
}
