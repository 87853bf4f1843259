/* floor OBJECT: attaches its programs until SIGINT, and prints how often they ran. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "../workloads/workload.h"

int main(int argc, char **argv)
{
	struct bpf_object *object = argc == 2 ? bpf_object__open(argv[1]) : NULL;
	struct bpf_program *program;
	unsigned long long hits;
	sigset_t stop;
	int received, key = 0;

	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	alarm(LONGEST_LIFE_S);
	CHECK(object && bpf_object__load(object) == 0);
	bpf_object__for_each_program(program, object)
		CHECK(bpf_program__attach(program));
	puts("ready");
	fflush(stdout);
	sigwait(&stop, &received);
	CHECK(bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object, ".bss"), &key, &hits) ==
	      0);
	printf("%llu\n", hits);
	return 0;
}
