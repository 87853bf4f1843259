#include "loader/late.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "loader/internal.h"

struct late_program {
	const struct bpf_program *program;
	const struct bpf_object *object;
	struct verification *verification;
};

/* libbpf's callbacks take no context, so this is global. */
static VECTOR(struct late_program) waiting;

bool late_program_defer(struct bpf_program *program, const struct bpf_object *object,
			struct bpf_prog_load_opts *options)
{
	if (!text_starts_with(bpf_program__name(program), "late_"))
		return false;
	VECTOR_ADD(waiting,
		   (struct late_program){ program, object, verification_new(program, options) });
	return true;
}

void late_programs_begin(const struct bpf_object *object)
{
	for (size_t i = 0; i < waiting.count; i++)
		if (waiting.items[i].object == object)
			verification_begin(waiting.items[i].verification);
}

/* Takes it off the list. Without `error` it is not wanted any more. */
static int finish(size_t position, struct error *error)
{
	int result = verification_finish(waiting.items[position].verification, error);

	waiting.items[position] = waiting.items[--waiting.count];
	if (!waiting.count) {
		free(waiting.items);
		waiting = (typeof(waiting)){ 0 };
	}
	return result && error ? fail_in_kernel(error, "load the BPF programs", result) : 0;
}

struct bpf_link *late_program_attach(struct bpf_program *program, struct error *error)
{
	size_t at = 0;

	while (at < waiting.count && waiting.items[at].program != program)
		at++;
	if (at < waiting.count && finish(at, error))
		return NULL;

	struct bpf_link *link = bpf_program__attach(program);

	if (!link)
		fail_in_kernel(error, "attach an iterator", -errno);
	return link;
}

int late_programs_verify(struct error *error)
{
	while (waiting.count)
		if (finish(waiting.count - 1, error))
			return -1;
	return 0;
}

void late_programs_drop(const struct bpf_object *object)
{
	for (size_t i = 0; i < waiting.count;)
		if (waiting.items[i].object == object)
			finish(i, NULL);
		else
			i++;
}
