#include "cmd/account/semaphores.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "report/report.h"
#include "account/semaphores.skel.h"
#include "system/file.h"

#define REMEDY "attach once it runs, or link with -z separate-loadable-segments"

static bool can_write(struct semaphores *semaphores)
{
	if (!semaphores->writer && !semaphores->writer_is_refused)
		semaphores->writer = semaphores_bpf__open_and_load();
	semaphores->writer_is_refused = !semaphores->writer;
	return semaphores->writer;
}

static struct bpf_link *attach_at_start(const struct bpf_program *program, int fd,
					const struct elf_marks *marks, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = cookie);

	return program && marks->start_offset
		       ? bpf_program__attach_uprobe_opts(program, -1, file_path_of(fd).text,
							 marks->start_offset, &options)
		       : NULL;
}

bool semaphores_await(struct semaphores *semaphores, int fd, const struct elf_marks *marks)
{
	if (!marks->shadowed.count || !semaphores->may_wait || can_write(semaphores))
		return false;

	struct awaited_file file = {
		.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
		.marks = { .start_address = marks->start_address,
			   .start_offset = marks->start_offset },
	};

	if (file.fd < 0)
		return false;
	file.link = attach_at_start(semaphores->on_start, fd, marks,
				    START_COOKIE(semaphores->awaited.count, 0));
	if (!file.link) {
		close(file.fd);
		return false;
	}
	for (size_t i = 0; i < marks->sites.count; i++)
		VECTOR_ADD(file.marks.sites, marks->sites.items[i]);
	for (size_t i = 0; i < marks->asks.count; i++)
		VECTOR_ADD(file.marks.asks, marks->asks.items[i]);
	for (size_t i = 0; i < marks->shadowed.count; i++)
		VECTOR_ADD(file.marks.shadowed, marks->shadowed.items[i]);
	VECTOR_ADD(semaphores->awaited, file);
	semaphores->has_shadowed = true;
	return true;
}

static void stop_waiting_for(struct awaited_file *file)
{
	bpf_link__destroy(file->link);
	file->link = NULL;
}

const struct awaited_file *semaphores_take_awaited(struct semaphores *semaphores, uint64_t number)
{
	if (number >= semaphores->awaited.count || !semaphores->awaited.items[number].link)
		return NULL;
	stop_waiting_for(&semaphores->awaited.items[number]);
	return &semaphores->awaited.items[number];
}

void semaphores_stop_waiting(struct semaphores *semaphores)
{
	for (size_t i = 0; i < semaphores->awaited.count; i++)
		stop_waiting_for(&semaphores->awaited.items[i]);
}

void semaphores_watch(struct semaphores *semaphores, int fd, const struct elf_marks *marks)
{
	for (size_t i = 0; i < marks->shadowed.count; i++) {
		const struct shadowed_semaphore *shadowed = &marks->shadowed.items[i];
		struct bpf_link *link = attach_at_start(
			can_write(semaphores) ? semaphores->writer->progs.raise_semaphore
					      : semaphores->on_start,
			fd, marks,
			START_COOKIE(shadowed->address - marks->start_address, shadowed->value));

		if (link)
			VECTOR_ADD(semaphores->links, link);
		semaphores->has_unwatched |= !link;
		semaphores->has_shadowed = true;
	}
}

void semaphores_report(struct semaphores *semaphores, uint64_t found_low, struct report *report)
{
	uint64_t failures =
		found_low + (semaphores->writer ? semaphores->writer->bss->failures : 0);
	uint64_t news = failures - semaphores->failures_reported;

	semaphores->failures_reported = failures;
	report->lost[LOST_UNMATCHED] += news;
	if (news)
		report_note(
			report,
			"the marks of a process stayed off: two segments share the page of their "
			"semaphore, and %s; " REMEDY,
			semaphores->writer ? "it could not be written"
					   : "this kernel lets no BPF program raise it (lockdown, "
					     "or no CAP_SYS_ADMIN)");
	else if (semaphores->has_unwatched ||
		 (semaphores->has_shadowed && !semaphores->has_seen_marks))
		report_note(report,
			    "the marks of a process may have stayed off, because two segments "
			    "share the page of their semaphore; " REMEDY);
}

void semaphores_free(struct semaphores *semaphores)
{
	semaphores_stop_waiting(semaphores);
	for (size_t i = 0; i < semaphores->awaited.count; i++) {
		close(semaphores->awaited.items[i].fd);
		elf_marks_free(&semaphores->awaited.items[i].marks);
	}
	for (size_t i = 0; i < semaphores->links.count; i++)
		bpf_link__destroy(semaphores->links.items[i]);
	free(semaphores->links.items);
	free(semaphores->awaited.items);
	semaphores_bpf__destroy(semaphores->writer);
}
