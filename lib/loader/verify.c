/*
 * The verifier takes most of the time until measuring begins, and libbpf gives it one program
 * after another. Here each large program is loaded by a thread of its own, while libbpf loads a
 * stand-in whose descriptor the real one then takes over.
 */
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader/internal.h"
#include "system/priority.h"

#define SMALLEST_WORTH_A_THREAD 500 /* instructions */
#define LOG_BYTES (16 << 20)

struct verification {
	const struct bpf_program *program;
	struct bpf_prog_load_opts options;
	struct bpf_insn *code;
	size_t length;
	pthread_t thread;
	int result; /* a descriptor, or a negative errno */
};

static void *load(void *argument)
{
	struct verification *job = argument;

	job->result = bpf_prog_load(BPF_PROG_TYPE_TRACING, bpf_program__name(job->program),
				    "Dual MIT/GPL", job->code, job->length, &job->options);
	return NULL;
}

struct verification *verification_start(struct bpf_program *program,
					struct bpf_prog_load_opts *options)
{
	static struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						 { .code = BPF_JMP | BPF_EXIT } };
	size_t length = bpf_program__insn_cnt(program);

	if (length < SMALLEST_WORTH_A_THREAD)
		return NULL;

	struct verification *job = xcalloc(1, sizeof(*job));

	job->program = program;
	job->length = length;
	job->code = memcpy(xcalloc(length, sizeof(*job->code)), bpf_program__insns(program),
			   length * sizeof(*job->code));
	/* A shared libbpf may be newer than its header, and its options longer. */
	memcpy(&job->options, options, sizeof(job->options));
	job->options.sz = sizeof(job->options);
	if (thread_start(&job->thread, load, job)) {
		free(job->code);
		free(job);
		return NULL;
	}
	bpf_program__set_insns(program, return_zero, COUNT_OF(return_zero));
	options->func_info = options->line_info = NULL;
	options->func_info_cnt = options->line_info_cnt = 0;
	return job;
}

static void explain_refusal(struct verification *job)
{
	char *log = xcalloc(LOG_BYTES, 1);
	int refusal = job->result;

	job->options.log_buf = log;
	job->options.log_size = LOG_BYTES;
	job->options.log_level = 1;
	load(job);
	if (job->result >= 0)
		close(job->result);
	job->result = refusal;
	log_verifier_refusal(log);
	free(log);
}

int verification_finish(struct verification *job, bool wanted)
{
	pthread_join(job->thread, NULL);
	if (wanted && job->result < 0)
		explain_refusal(job);

	int result = job->result < 0 ? job->result : 0;

	if (wanted && !result && dup3(job->result, bpf_program__fd(job->program), O_CLOEXEC) < 0)
		result = -errno;
	if (job->result >= 0)
		close(job->result);
	free(job->code);
	free(job);
	return result;
}
