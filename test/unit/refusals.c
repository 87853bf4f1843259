#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "loader/internal.h"
#include "unit.h"

TEST(an_eacces_from_the_verifier_is_no_denial)
{
	static const struct bpf_insn returns_no_value[] = { { .code = BPF_JMP | BPF_EXIT } };
	static char log[4096];
	LIBBPF_OPTS(bpf_prog_load_opts, options, .log_buf = log, .log_size = sizeof(log),
		    .log_level = 1);
	struct error error;
	int result = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", returns_no_value, 1,
				   &options);

	ck_assert_int_eq(result, -EACCES);
	loader_capture_log(false);
	log_verifier_refusal(log);
	fail_in_kernel(&error, "load it", result);
	ck_assert_int_eq(error.status, STATUS_UNSUPPORTED);
	ck_assert_ptr_nonnull(strstr(error.message, "R0 !read_ok"));
}

TEST(an_eacces_with_an_empty_log_is_a_denial)
{
	char log[1] = "";
	struct error error;

	loader_capture_log(false);
	log_verifier_refusal(log);
	fail_in_kernel(&error, "load it", -EACCES);
	ck_assert_int_eq(error.status, STATUS_DENIED);
	ck_assert_ptr_nonnull(strstr(error.message, "SELinux"));
}
