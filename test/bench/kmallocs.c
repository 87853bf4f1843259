/* kmalloc's workload. It prints the best time per allocation in ns, and how many it caused. */
#include "batches.h"

#include <fcntl.h>
#include <sys/uio.h>

static int null_device;

/* Nine iovecs are the fewest that the kernel copies into memory from kmalloc. */
static void write_vectors(long times)
{
	static const struct iovec vectors[9];

	while (times-- > 0)
		CHECK(writev(null_device, vectors, 9) == 0);
}

int main(void)
{
	alarm(LONGEST_LIFE_S);
	pin(0);
	null_device = open("/dev/null", O_WRONLY);
	CHECK(null_device >= 0);
	time_batches(write_vectors, 500, 1);
	return 0;
}
