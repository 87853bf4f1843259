#include "cmd/triage/titles.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "system/file.h"
#include "system/worker.h"

#define MOST_WORKERS 256
#define MOST_TITLES 5
#define TITLE_SIZE 128

/* A command line lies in the process's memory, which may be locked by a thread that hangs. */
#define PATIENCE_NS (100 * NS_PER_MS)

struct title {
	pid_t pid;
	uint64_t started_ns;
	size_t count; /* of the workers that have it */
	char text[TITLE_SIZE];
};

struct title_job {
	struct io_job job;
	size_t count;
	struct title titles[MOST_WORKERS];
};

static void read_titles(struct io_job *io)
{
	struct title_job *job = (struct title_job *)io;

	for (size_t i = 0; i < job->count; i++)
		file_read(job->titles[i].text, TITLE_SIZE, "/proc/%d/cmdline", job->titles[i].pid);
}

/* Leaves what follows "NAME: ", without numbers in brackets, which are the clients' ports. */
static void reduce_title(char *text, const char *comm)
{
	size_t name = strlen(comm);
	bool is_title = strncmp(text, comm, name) == 0 && text_starts_with(text + name, ": ");
	char *to = text;

	for (const char *from = is_title ? text + name + 2 : ""; *from; from++) {
		size_t digits = *from == '(' ? strspn(from + 1, "0123456789") : 0;

		if (digits && from[digits + 1] == ')')
			from += digits + 1;
		else
			*to++ = *from;
	}
	while (to > text && to[-1] == ' ')
		to--;
	*to = '\0';
}

/* Sessions are younger than a server's own helpers. */
static int commonest_and_youngest_first(const void *left, const void *right)
{
	const struct title *a = left, *b = right;

	return a->count != b->count ? COMPARE(b->count, a->count)
				    : COMPARE(b->started_ns, a->started_ns);
}

static void count_titles(struct title_job *job, const char *comm)
{
	for (size_t i = 0; i < job->count; i++) {
		size_t first = 0;

		reduce_title(job->titles[i].text, comm);
		while (strcmp(job->titles[first].text, job->titles[i].text) != 0)
			first++;
		job->titles[first].count += *job->titles[i].text != '\0';
	}
	sort_items(job->titles, job->count, sizeof(struct title), commonest_and_youngest_first);
}

static void say_titles(struct finding *finding, const struct title_job *job)
{
	size_t said = 0;

	for (; said < job->count && said < MOST_TITLES && job->titles[said].count; said++) {
		const struct title *title = &job->titles[said];
		char *text = text_clean(title->text);

		finding_say(finding, "%s\"%s\"", said ? ", " : " Its workers' titles say ", text);
		if (title->count > 1)
			finding_say(finding, " (%zu of them)", title->count);
		else
			finding_say(finding, " (%d)", title->pid);
		free(text);
	}
	if (said)
		finding_say(finding, ".");
}

void finding_say_titles(struct finding *finding, const struct diagnosis *diagnosis, pid_t server)
{
	struct process_ref leader = row_process(index_get(&diagnosis->processes, (uint64_t)server));
	struct title_job *job = xcalloc(1, sizeof(*job));

	FOR_EACH_ROW(row, source_table(diagnosis, FROM_TOP, "rows")) {
		struct process_ref worker = row_process(row);

		if (job->count < MOST_WORKERS && worker.pid != server &&
		    same_name(worker, leader) && same_program(diagnosis, worker, leader))
			job->titles[job->count++] =
				(struct title){ .pid = worker.pid,
						.started_ns = worker.started_ns };
	}
	/* One worker tells nothing about the others. */
	if (job->count > 1) {
		io_job_start(&job->job, read_titles);
		if (!io_job_await(&job->job, &(struct patience){ PATIENCE_NS, PATIENCE_NS }))
			return; /* The job stays the worker's. */
		count_titles(job, leader.comm);
		say_titles(finding, job);
	}
	free(job);
}
