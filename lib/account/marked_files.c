#include "account/marked_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "system/rights.h"

#define SHELL_SEPARATORS " \t\n;&|()'\""
#define LOCAL_LIBRARIES "/usr/local/lib"
#define MOST_GUESSES 256

/* Whoever owns the path may have put a FIFO or a device there, so look before opening. */
static int open_if_new(struct marked_files *files, const char *path)
{
	int handle = open(path, O_PATH | O_CLOEXEC), fd = -1, cause = errno;
	struct stat status;

	if (handle >= 0 && fstat(handle, &status) == 0) {
		/* A file with probes keeps its inode, but a rebuild may take over that of another.
		 */
		uint64_t inode = hash_word(hash_word(0, status.st_dev), status.st_ino);
		uint64_t version = hash_word(inode, timespec_ns(status.st_ctim));
		char again[32];

		cause = S_ISREG(status.st_mode) ? EEXIST : ENOEXEC;
		if (cause == EEXIST && !index_get(&files->seen, inode) &&
		    !index_get(&files->seen, version)) {
			snprintf(again, sizeof(again), "/proc/self/fd/%d", handle);
			fd = open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
			cause = errno;
		}
		if (fd >= 0)
			index_put(&files->seen, version, files);
	}
	if (handle >= 0)
		close(handle);
	errno = cause;
	return fd;
}

static void add_note(struct marked_files *files, char *note)
{
	strings_add(&files->notes, note);
	free(note);
}

static void refuse(struct marked_files *files, const char *name, int cause)
{
	struct error error;

	if ((cause == EACCES || cause == EPERM) && is_full_root()) {
		fail(&error, STATUS_DENIED, "not permitted to probe the marks of %s: %s", name,
		     policy_that_refused(cause));
		error_advise(&error, POLICY_REMEDY);
	} else if (cause == EACCES || cause == EPERM) {
		fail(&error, STATUS_DENIED, "not permitted to probe the marks of %s", name);
		error_advise(&error, "Uprobes may need CAP_SYS_ADMIN; run rztool as root.");
	} else if (cause == EOPNOTSUPP && !files->uprobes.has_cookies) {
		fail(&error, STATUS_UNSUPPORTED,
		     "this kernel lacks bpf_get_attach_cookie (Linux 5.15), which the marks of %s "
		     "need",
		     name);
		error_advise(&error, "The marks of rztool.h work without it.");
	} else {
		fail(&error, cause == EMFILE ? STATUS_FAILED : STATUS_UNSUPPORTED,
		     "cannot place uprobes on the marks of %s: %s", name, strerror(cause));
		error_advise(&error, "Without --by action and --over, account needs no uprobes.");
	}
	if (!files->failure.status)
		files->failure = error;
	strings_add(&files->notes, error.message);
}

static void attach(struct marked_files *files, int fd, const char *name,
		   const struct elf_marks *marks)
{
	struct stat status;

	if (marks->unusable)
		add_note(files,
			 xasprintf("%zu probes in %s have an unknown name, or arguments that "
				   "cannot be read, and are left out",
				   marks->unusable, name));
	if (!marks->sites.count || fstat(fd, &status))
		return;

	int cause = uprobes_attach(&files->uprobes, fd, marks);

	if (cause) {
		refuse(files, name, cause);
		return;
	}
	files->attached++;
	index_put(&files->seen, hash_word(hash_word(0, status.st_dev), status.st_ino), files);
	if (files->is_late)
		add_note(files,
			 xasprintf("the marks of %s were found only once it ran, so its first "
				   "actions may be missing; name it with --marks",
				   name));
}

/* Returns 0 or an errno, which is EEXIST for a file that was searched before. */
static int search_file(struct marked_files *files, const char *path, const char *name,
		       struct elf_marks *marks)
{
	int fd = open_if_new(files, path);

	if (fd < 0)
		return errno;
	elf_marks_read(marks, fd);
	attach(files, fd, name, marks);
	close(fd);
	return 0;
}

int marked_files_add(struct marked_files *files, const char *path, struct error *error)
{
	struct elf_marks marks = { 0 };
	int cause = search_file(files, path, path, &marks);
	bool has_marks = marks.sites.count;

	elf_marks_free(&marks);
	if (cause && cause != EEXIST)
		return fail(error, cause == EACCES ? STATUS_DENIED : STATUS_USAGE,
			    "--marks: cannot read '%s': %s", path,
			    cause == ENOEXEC ? "not a regular file" : strerror(cause));
	if (!cause && !has_marks)
		return fail(error, STATUS_USAGE, "--marks: '%s' has no marks of rztool.h", path);
	return 0;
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

void marked_files_guess(struct marked_files *files, char *const *arguments)
{
	struct strings found = { 0 };

	/* The real program often stands behind env, taskset or sh -c. */
	for (size_t i = 0; arguments[i] && i < MOST_GUESSES; i++) {
		char *words = xstrdup(arguments[i]), *rest = words;

		if (strpbrk(words, SHELL_SEPARATORS))
			find_program(&found, words);
		for (char *word; found.count < MOST_GUESSES &&
				 (word = strtok_r(rest, SHELL_SEPARATORS, &rest));)
			find_program(&found, word);
		free(words);
	}
	for (size_t i = 0; i < found.count; i++) {
		struct elf_marks marks = { 0 };

		if (!search_file(files, found.items[i], found.items[i], &marks))
			find_libraries(&found, found.items[i], &marks);
		elf_marks_free(&marks);
	}
	strings_free(&found);
}

static void search_mapping(struct marked_files *files, pid_t pid, char *line)
{
	char *rest, *name = strchr(line, '/');
	unsigned long long start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
	struct elf_marks marks = { 0 };

	if (!name || rest[strlen(" rw")] != 'x')
		return;
	name[strcspn(name, "\n")] = '\0';

	/* The first reaches a file that was deleted or replaced, but needs more rights. */
	char *paths[] = { xasprintf("/proc/%d/map_files/%llx-%llx", pid, start, end),
			  xasprintf("/proc/%d/root%s", pid, name) };
	int cause = search_file(files, paths[0], name, &marks);

	if (cause == EPERM || cause == EACCES)
		cause = search_file(files, paths[1], name, &marks);
	files->unsearched += cause && cause != EEXIST && cause != ENOEXEC;
	elf_marks_free(&marks);
	free(paths[0]);
	free(paths[1]);
}

void marked_files_search(struct marked_files *files, pid_t pid)
{
	char *path = xasprintf("/proc/%d/maps", pid), *line = NULL;
	FILE *maps = fopen(path, "re");
	size_t size, lines = 0;

	for (; maps && getline(&line, &size, maps) > 0; lines++)
		search_mapping(files, pid, line);
	files->unsearched += !lines;
	if (maps)
		fclose(maps);
	free(line);
	free(path);
}

void marked_files_report(struct marked_files *files, struct report *report)
{
	for (size_t i = 0; i < files->notes.count; i++)
		report_note(report, "%s", files->notes.items[i]);
	strings_free(&files->notes);
	if (files->attached || files->failure.status)
		return;
	report_note(report,
		    "no marks were found: the program must mark its actions with rztool.h. Without "
		    "--by action and --over, account measures it as it is");
	if (files->unsearched)
		report_note(
			report,
			"some processes ended before they could be searched for marks, or could "
			"not be read; --marks names their files in advance");
}

void marked_files_free(struct marked_files *files)
{
	uprobes_free(&files->uprobes);
	index_free(&files->seen, NULL);
	strings_free(&files->notes);
}
