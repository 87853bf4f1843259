/*
 * The verifier takes most of the time until measuring begins, and libbpf gives it one program
 * after another. Here each large program is loaded by a thread of its own, while libbpf loads a
 * stand-in whose descriptor the real one then takes over.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader/internal.h"
#include "loader/program_copy.h"
#include "system/priority.h"

#define SMALLEST_WORTH_A_THREAD 500 /* instructions */

struct verification {
	struct program_copy copy;
	pthread_t thread;
	bool has_begun;
	bool has_thread;
	int result; /* a descriptor, or a negative errno */
};

int program_copy_take(struct program_copy *copy, struct bpf_program *program,
		      struct bpf_prog_load_opts *options)
{
	static struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						 { .code = BPF_JMP | BPF_EXIT } };

	copy->program = program;
	copy->length = bpf_program__insn_cnt(program);
	copy->code = memcpy(xcalloc(copy->length, sizeof(*copy->code)), bpf_program__insns(program),
			    copy->length * sizeof(*copy->code));
	/* A shared libbpf may be newer than its header, and its options longer. */
	memcpy(&copy->options, options, sizeof(copy->options));
	copy->options.sz = sizeof(copy->options);
	options->func_info = options->line_info = NULL;
	options->func_info_cnt = options->line_info_cnt = 0;
	return bpf_program__set_insns(program, return_zero, COUNT_OF(return_zero));
}

int program_copy_load(const struct program_copy *copy, char *log)
{
	struct bpf_prog_load_opts options = copy->options;

	options.log_buf = log;
	options.log_size = log ? VERIFIER_LOG_BYTES : 0;
	options.log_level = log != NULL;
	return bpf_prog_load(BPF_PROG_TYPE_TRACING, bpf_program__name(copy->program),
			     "Dual MIT/GPL", copy->code, copy->length, &options);
}

static void *load(void *argument)
{
	struct verification *job = argument;

	job->result = program_copy_load(&job->copy, NULL);
	return NULL;
}

struct verification *verification_new(struct bpf_program *program,
				      struct bpf_prog_load_opts *options)
{
	struct verification *job = xcalloc(1, sizeof(*job));

	program_copy_take(&job->copy, program, options);
	job->result = -ECANCELED;
	return job;
}

void verification_begin(struct verification *job)
{
	job->has_begun = true;
	job->has_thread = thread_start(&job->thread, load, job) == 0;
	if (!job->has_thread)
		load(job);
}

struct verification *verification_start(struct bpf_program *program,
					struct bpf_prog_load_opts *options)
{
	if (bpf_program__insn_cnt(program) < SMALLEST_WORTH_A_THREAD)
		return NULL;

	struct verification *job = verification_new(program, options);

	verification_begin(job);
	return job;
}

static void explain_refusal(const struct verification *job)
{
	char *log = xcalloc(VERIFIER_LOG_BYTES, 1);
	int fd = program_copy_load(&job->copy, log);

	if (fd >= 0)
		close(fd);
	log_verifier_refusal(log);
	free(log);
}

int verification_finish(struct verification *job, bool wanted)
{
	if (job->has_thread)
		pthread_join(job->thread, NULL);
	else if (wanted && !job->has_begun)
		load(job);
	if (wanted && job->result < 0)
		explain_refusal(job);

	int result = job->result < 0 ? job->result : 0;

	if (wanted && !result &&
	    dup3(job->result, bpf_program__fd(job->copy.program), O_CLOEXEC) < 0)
		result = -errno;
	if (job->result >= 0)
		close(job->result);
	free(job->copy.code);
	free(job);
	return result;
}
