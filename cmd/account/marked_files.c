/*
 * A search goes through the steps of mark_search.h, and normally each is waited for. One that
 * stalls is set aside, and goes on from marked_files_resume() if its file ever answers.
 */
#include "cmd/account/marked_files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "system/rights.h"

#define SHELL_SEPARATORS " \t\n;&|()'\""
#define MOST_GUESSES 256
#define MOST_NOTES 32
#define PATIENCE ((struct patience){ 500 * NS_PER_MS, 3 * NS_PER_S })
#define PATIENCE_IF_NAMED ((struct patience){ 3 * NS_PER_S, FOREVER })
#define BRIEF_PATIENCE ((struct patience){ 100 * NS_PER_MS, NS_PER_S })
#define STALLED_NOTE                                                                              \
	"the marks of %s are left out: reading it did not finish in time, so its filesystem may " \
	"be stalled"

static void add_note(struct marked_files *files, char *note)
{
	if (files->notes.count < MOST_NOTES && !strings_have(&files->notes, note))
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

static void finish(struct marked_files *files, struct mark_search *search);

static uint64_t device_of(const struct mark_search *search)
{
	return __atomic_load_n(&search->file.device, __ATOMIC_RELAXED);
}

static struct mark_search *new_search(const struct marked_files *files, const char *path,
				      const char *name)
{
	struct mark_search *search = xcalloc(1, sizeof(*search));

	search->file.path = xstrdup(path);
	search->file.name = xstrdup(name);
	for (size_t i = 0; i < files->stalled.count && i < MOST_STALLED_SEARCHES; i++)
		search->stalled_devices[i] = device_of(files->stalled.items[i]);
	return search;
}

static bool attaching_is_stalled(const struct marked_files *files)
{
	for (size_t i = 0; i < files->stalled.count; i++)
		if (files->stalled.items[i]->step == ATTACH_MARKS &&
		    !io_job_is_done(&files->stalled.items[i]->job))
			return true;
	return false;
}

static bool may_start(const struct marked_files *files, const struct mark_search *search)
{
	for (size_t i = 0; search->file.device && i < MOST_STALLED_SEARCHES; i++)
		if (search->stalled_devices[i] == search->file.device)
			return false;
	return files->stalled.count < MOST_STALLED_SEARCHES && !attaching_is_stalled(files);
}

/* Returns false, and keeps or frees the search, if the step did not finish in time. */
static bool take_step(struct marked_files *files, struct mark_search *search, enum search_step step)
{
	struct patience patience = files->stalled.count ? BRIEF_PATIENCE : PATIENCE;

	if (step != ATTACH_MARKS && !may_start(files, search)) {
		add_note(files, xasprintf(STALLED_NOTE, search->file.name));
		mark_search_free(search);
		return false;
	}
	mark_search_start(search, step);
	if (io_job_await(&search->job, &patience))
		return true;
	files->has_stalled = true;
	VECTOR_ADD(files->stalled, search);
	return false;
}

static void read_candidate(struct marked_files *files, const struct candidate *candidate)
{
	if (index_get(&files->seen, candidate->inode) ||
	    index_get(&files->seen, candidate->version))
		return;

	struct mark_search *search = new_search(files, candidate->path, candidate->name);

	search->file.is_guessed = candidate->is_guessed;
	search->file.device = candidate->device;
	search->file.inode = candidate->inode;
	search->file.version = candidate->version;
	if (may_start(files, search))
		index_put(&files->seen, candidate->version, files);
	if (take_step(files, search, READ_MARKS))
		finish(files, search);
}

static void finish_attaching(struct marked_files *files, struct mark_search *search)
{
	if (search->cause) {
		refuse(files, search->file.name, search->cause);
		return;
	}
	files->attached++;
	index_put(&files->seen, search->file.inode, files);
	if (files->is_late)
		add_note(files,
			 xasprintf("the marks of %s were found only once it ran, so its first "
				   "actions may be missing; name it with --marks",
				   search->file.name));
}

/* Acts on a step that is over, takes the steps that follow from it, and frees the search. */
static void finish(struct marked_files *files, struct mark_search *search)
{
	/* This stands if the file was searched before, and so is not read again. */
	if (search->step == LIST_NAMED)
		files->last_read = (struct read_result){ search->cause, true };
	if (search->step == READ_MARKS) {
		files->last_read = (struct read_result){ search->cause, search->marks.sites.count };
		if (search->cause) {
			index_remove(&files->seen, search->file.version);
			files->unsearched++;
		}
		if (search->marks.unusable)
			add_note(files,
				 xasprintf("%zu probes in %s have an unknown name, or arguments "
					   "that cannot be read, and are left out",
					   search->marks.unusable, search->file.name));
	}
	if (search->step == READ_MARKS && search->marks.sites.count) {
		search->uprobes = &files->uprobes;
		if (!take_step(files, search, ATTACH_MARKS))
			return;
	}
	if (search->step == ATTACH_MARKS)
		finish_attaching(files, search);
	files->unsearched += search->unreadable;
	for (size_t i = 0; i < search->left_out.count; i++)
		add_note(files, xasprintf(STALLED_NOTE, search->left_out.items[i]));
	for (size_t i = 0; i < search->found.count; i++)
		read_candidate(files, &search->found.items[i]);
	mark_search_free(search);
}

int marked_files_add(struct marked_files *files, const char *path, struct error *error)
{
	struct mark_search *search = new_search(files, path, path);

	if (take_step(files, search, LIST_NAMED))
		finish(files, search);
	while (files->stalled.count &&
	       io_job_await(&files->stalled.items[0]->job, &PATIENCE_IF_NAMED))
		marked_files_resume(files);

	int cause = files->last_read.cause;

	if (files->stalled.count)
		return fail(error, STATUS_FAILED, "--marks: the filesystem of '%s' does not answer",
			    path);
	if (cause)
		return fail(error, cause == EACCES ? STATUS_DENIED : STATUS_USAGE,
			    "--marks: cannot read '%s': %s", path,
			    cause == ENOEXEC ? "not a regular file" : strerror(cause));
	if (!files->last_read.has_marks)
		return fail(error, STATUS_USAGE, "--marks: '%s' has no marks of rztool.h", path);
	return 0;
}

static void guess(struct marked_files *files, const char *word)
{
	struct mark_search *search = new_search(files, word, word);

	search->file.is_guessed = true;
	if (take_step(files, search, LIST_PROGRAM))
		finish(files, search);
}

void marked_files_guess(struct marked_files *files, char *const *arguments)
{
	/* The real program often stands behind env, taskset or sh -c. */
	for (size_t i = 0; arguments[i] && i < MOST_GUESSES; i++) {
		char *words = xstrdup(arguments[i]), *rest = words;

		if (strpbrk(words, SHELL_SEPARATORS))
			guess(files, words);
		for (char *word; files->seen.count < MOST_GUESSES &&
				 (word = strtok_r(rest, SHELL_SEPARATORS, &rest));)
			guess(files, word);
		free(words);
	}
}

void marked_files_search(struct marked_files *files, pid_t pid)
{
	char *name = xasprintf("process %d", pid);

	/* If one of its files stalls, the next round passes over that filesystem. */
	for (bool is_over = false; !is_over;) {
		struct mark_search *search = new_search(files, "", name);
		size_t stalled = files->stalled.count;

		search->pid = pid;
		is_over = take_step(files, search, LIST_MAPPED);
		if (is_over)
			finish(files, search);
		else
			is_over = files->stalled.count == stalled ||
				  !device_of(files->stalled.items[stalled]);
	}
	free(name);
}

void marked_files_resume(struct marked_files *files)
{
	for (size_t i = files->stalled.count; i--;) {
		struct mark_search *search = files->stalled.items[i];

		if (!io_job_is_done(&search->job) || attaching_is_stalled(files))
			continue;
		files->stalled.items[i] = files->stalled.items[--files->stalled.count];
		finish(files, search);
	}
}

void marked_files_report(struct marked_files *files, struct report *report)
{
	for (size_t i = 0; i < files->notes.count; i++)
		report_note(report, "%s", files->notes.items[i]);
	strings_free(&files->notes);
	for (size_t i = 0; i < files->stalled.count; i++) {
		const struct mark_search *search = files->stalled.items[i];

		if (search->step != LIST_MAPPED || !device_of(search))
			report_note(report, STALLED_NOTE, search->file.name);
	}
	if (files->attached || files->failure.status || files->has_stalled)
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

/* A search that is still blocked is left to its worker. */
void marked_files_free(struct marked_files *files)
{
	if (!attaching_is_stalled(files))
		uprobes_free(&files->uprobes);
	index_free(&files->seen, NULL);
	strings_free(&files->notes);
	free(files->stalled.items);
}
