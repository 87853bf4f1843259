/* For libFuzzer: any bytes through `rztool report`. The first of them chooses the options. */
#include <stdlib.h>
#include <string.h>

#include "cmd/report/job.h"
#include "cmd/report/reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct input {
	const uint8_t *bytes;
	size_t size;
};

#define FORMATS (FORMAT_PPROF + 1)

enum mode {
	PLAIN,
	BY_HOST,
	BY_COMM_KEY,
	LIMITED,
	EACH,
	DIFF,
	MODES
};

/* In small pieces, so that the scanner's buffer is refilled in the middle of everything. */
static ssize_t read_input(void *context, char *bytes, size_t size)
{
	struct input *input = context;
	size_t piece = 1 + input->size % 61;

	piece = piece < size ? piece : size;
	piece = piece < input->size ? piece : input->size;
	memcpy(bytes, input->bytes, piece);
	input->bytes += piece;
	input->size -= piece;
	return (ssize_t)piece;
}

static enum delivery discard(void *context, const char *bytes, size_t size, struct error *error)
{
	(void)context, (void)bytes, (void)size, (void)error;
	return DELIVERED;
}

static void run_job(struct job *job, struct input whole)
{
	char *warnings;
	size_t size;
	struct reading reading = { .take = job_take,
				   .context = job,
				   .warnings = memory_stream(&warnings, &size) };
	const uint8_t *newline = job->is_diff ? memchr(whole.bytes, '\n', whole.size) : NULL;
	struct input first = { whole.bytes,
			       newline ? (size_t)(newline - whole.bytes) : whole.size };
	struct input rest = { whole.bytes + first.size, whole.size - first.size };
	struct error error;
	int result = reading_scan(&reading, "first",
				  (struct stream){ read_input, &first, STREAM_FILE }, &error);

	if (!result && job->is_diff)
		result = job_turn(job, "first", &error) ||
			 reading_scan(&reading, "rest",
				      (struct stream){ read_input, &rest, STREAM_PIPE }, &error);
	if (!result)
		job_finish(job, "input", &error);
	memory_stream_close(reading.warnings);
	free(warnings);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (!size)
		return 0;

	struct settings settings = { .format = bytes[0] % FORMATS };
	enum mode mode = bytes[0] / FORMATS % MODES;
	struct job job = {
		.request = { .settings = &settings,
			     .prefers_names = mode == DIFF,
			     .with_idle = mode == DIFF },
		.prints_each = mode == EACH && settings.format < FORMAT_PROM,
		.is_diff = mode == DIFF &&
			   (settings.format < FORMAT_PROM || settings.format == FORMAT_HTML ||
			    settings.format == FORMAT_SVG),
		.printer = { .width = 80, .top = mode == LIMITED ? 1 : SIZE_MAX },
		.write = discard,
		.is_quiet = true,
	};

	if (mode == BY_HOST || mode == BY_COMM_KEY)
		strings_add(&settings.by, mode == BY_HOST ? "host" : "comm");
	if (mode == LIMITED)
		strings_add(&settings.fail_if, "count>1");
	job.request.by = settings.by;
	run_job(&job, (struct input){ bytes + 1, size - 1 });
	job_clear(&job);
	settings_free(&settings);
	return 0;
}
