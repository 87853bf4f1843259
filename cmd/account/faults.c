#include "cmd/account/faults.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

/* The ends come first, so that no fault is seen to begin and not to end. */
static const uint64_t counters[] = { PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_COUNT_SW_PAGE_FAULTS_MAJ,
				     PERF_COUNT_SW_PAGE_FAULTS };

/* A map holds the events, or a large machine would need a thousand descriptors. */
static int attach_one(int holder, uint32_t slot, int cpu, uint64_t counter,
		      const struct bpf_program *program)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attributes),
					      .config = counter,
					      .sample_period = 1,
					      .disabled = true };
	int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return errno == ENODEV ? 0 : -errno; /* the CPU is offline */

	int result = ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) ||
				     ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)
			     ? -errno
			     : bpf_map_update_elem(holder, &slot, &fd, BPF_ANY);

	close(fd);
	return result;
}

int faults_attach(const struct bpf_program *on_begin, const struct bpf_program *on_end)
{
	uint32_t cpus = (uint32_t)libbpf_num_possible_cpus(), slots = cpus * COUNT_OF(counters);
	int holder = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "fault_events", sizeof(uint32_t),
				    sizeof(int), slots, NULL);

	for (uint32_t slot = 0; holder >= 0 && slot < slots; slot++) {
		uint64_t counter = counters[slot / cpus];
		int result = attach_one(holder, slot, (int)(slot % cpus), counter,
					counter == PERF_COUNT_SW_PAGE_FAULTS ? on_begin : on_end);

		if (result) {
			close(holder);
			return result;
		}
	}
	return holder;
}
