#include "cmd/threads/identity.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "system/file.h"
#include "system/priority.h"
#include "system/process.h"
#include "system/worker.h"

#define PROGRAMS_LAST_NS NS_PER_S
#define CMDLINE_BYTES 4096
#define PATIENCE_NS (100 * NS_PER_MS)
#define MOST_STUCK_READERS 16

/* Arguments lie in the process's own memory, which one that hangs may keep locked. */
struct reader {
	pthread_t thread;
	pid_t tid;
	ssize_t length;
	char text[CMDLINE_BYTES];
};

struct program_names {
	char *exe;
	char *cmdline;
	struct reader *reader; /* while it has not come back */
	bool was_refused;
};

struct user_lookup {
	struct io_job job;
	uid_t uid;
	char *name;
};

static void look_up_user(struct io_job *job)
{
	struct user_lookup *lookup = (struct user_lookup *)job;
	FILE *file = fopen("/etc/passwd", "re");

	for (const struct passwd *entry; file && !lookup->name && (entry = fgetpwent(file));)
		if (entry->pw_uid == lookup->uid)
			lookup->name = xstrdup(entry->pw_name);
	if (file)
		fclose(file);
}

/* Static glibc has no NSS, so a user who is not in the file keeps the number. */
static char *read_user(struct identities *identities, uid_t uid)
{
	char *name = NULL;

	if (!identities->passwd_has_stalled) {
		struct user_lookup *lookup = xcalloc(1, sizeof(*lookup));

		lookup->uid = uid;
		io_job_start(&lookup->job, look_up_user);
		identities->passwd_has_stalled =
			!io_job_await(&lookup->job, &(struct patience){ NS_PER_S, NS_PER_S });
		if (!identities->passwd_has_stalled) {
			name = lookup->name;
			free(lookup);
		}
	}
	return name ? name : xasprintf("%u", uid);
}

static void *read_arguments(void *context)
{
	struct reader *reader = context;

	reader->length =
		file_read(reader->text, sizeof(reader->text), "/proc/%d/cmdline", reader->tid);
	return NULL;
}

static void collect_arguments(struct identities *identities, struct program_names *names,
			      uint64_t patience_ns)
{
	struct reader *reader = names->reader;
	struct timespec deadline = ns_timespec(monotonic_ns() + patience_ns);

	if (!reader || pthread_clockjoin_np(reader->thread, NULL, CLOCK_MONOTONIC, &deadline))
		return;

	ssize_t length = reader->length;

	while (length > 0 && !reader->text[length - 1])
		length--;
	for (ssize_t i = 0; i < length; i++)
		if (!reader->text[i])
			reader->text[i] = ' ';
	if (length > 0)
		names->cmdline = xasprintf("%s%s", reader->text,
					   reader->length >= CMDLINE_BYTES - 1 ? "..." : "");
	names->reader = NULL;
	identities->stuck--;
	free(reader);
}

static void ask_for_arguments(struct identities *identities, struct program_names *names, pid_t tid)
{
	struct reader *reader = xcalloc(1, sizeof(*reader));

	reader->tid = tid;
	if (identities->stuck >= MOST_STUCK_READERS ||
	    thread_start(&reader->thread, read_arguments, reader)) {
		identities->was_stuck = true;
		free(reader);
		return;
	}
	names->reader = reader;
	identities->stuck++;
	collect_arguments(identities, names, PATIENCE_NS);
}

/* Through the thread, since a leader that has exited shows neither. */
static struct program_names *read_program(struct identities *identities, unsigned int details,
					  pid_t tid)
{
	struct program_names *names = xcalloc(1, sizeof(*names));
	char path[PATH_MAX];

	if (!identities->has_own_procfs)
		return names;
	if (details & BY_EXE) {
		ssize_t length = file_read_link(path, sizeof(path), "/proc/%d/exe", tid);

		names->was_refused = length < 0 && errno == EACCES;
		names->exe = length > 0 ? xstrndup(path, (size_t)length) : NULL;
	}
	if (details & BY_CMDLINE)
		ask_for_arguments(identities, names, tid);
	return names;
}

void identities_fill(struct identities *identities, unsigned int details,
		     struct thread_snapshot *thread)
{
	if (thread->has_uid) {
		if (!index_get(&identities->users, thread->uid))
			index_put(&identities->users, thread->uid,
				  read_user(identities, thread->uid));
		thread->user = index_get(&identities->users, thread->uid);
	}
	if (!(details & (BY_EXE | BY_CMDLINE)) || thread->state == STATE_ZOMBIE)
		return;

	/* With the name, because an exec nearly always changes that. */
	uint64_t key =
		hash_text(hash_word(thread->started_ns, (uint64_t)thread->pid), thread->process);
	struct program_names *names = index_get(&identities->programs, key);

	if (!names) {
		names = read_program(identities, details, thread->tid);
		index_put(&identities->programs, key, names);
	}
	collect_arguments(identities, names, 0);
	identities->was_stuck |= names->reader != NULL;
	identities->was_refused |= names->was_refused || !identities->has_own_procfs;
	thread->exe = names->exe;
	thread->cmdline = names->cmdline;
}

/* A reader that is stuck keeps its memory, and ends with rztool. */
static void free_names(void *value)
{
	struct program_names *names = value;

	free(names->exe);
	free(names->cmdline);
	free(names);
}

void identities_age(struct identities *identities, uint64_t now)
{
	struct index waiting = { 0 };

	if (now < identities->expires)
		return;
	for (size_t i = 0; i < identities->programs.size; i++) {
		const struct index_entry *entry = &identities->programs.slots[i];
		struct program_names *names = entry->value;

		if (!names)
			continue;
		collect_arguments(identities, names, 0);
		if (names->reader)
			index_put(&waiting, entry->key, names);
		else
			free_names(names);
	}
	index_free(&identities->programs, NULL);
	identities->programs = waiting;
	identities->has_own_procfs = procfs_is_ours();
	identities->expires = now + PROGRAMS_LAST_NS;
}

void identities_report(struct identities *identities, struct report *report)
{
	if (identities->was_refused)
		report_note(report,
			    identities->has_own_procfs
				    ? "exe is null for processes that the caller may not trace"
				    : "exe and cmdline are null: /proc is missing, or belongs "
				      "to another pid namespace");
	if (identities->passwd_has_stalled)
		report_note(report, "some users are shown as numbers: reading /etc/passwd did not "
				    "finish in time");
	if (identities->was_stuck)
		report_note(report, "cmdline is null where reading it did not return in time; the "
				    "process may hold a lock on its memory");
	identities->was_refused = identities->was_stuck = false;
}

void identities_free(struct identities *identities)
{
	index_free(&identities->users, free);
	index_free(&identities->programs, free_names);
}
