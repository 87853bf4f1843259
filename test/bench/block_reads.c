/* block_reads DEVICE: prints the best time per direct read in ns, and how many it made. */
#include <fcntl.h>
#include <linux/aio_abi.h>

#include "batches.h"

/* Together, so that the switch to the loop device's worker does not bury the hooks. */
#define AT_ONCE 64
#define SIZE 512L

static aio_context_t context;
static struct iocb *list[AT_ONCE];

static void read_together(long times)
{
	struct io_event ended[AT_ONCE];

	while (times-- > 0)
		CHECK(syscall(SYS_io_submit, context, AT_ONCE, list) == AT_ONCE &&
		      syscall(SYS_io_getevents, context, AT_ONCE, AT_ONCE, ended, NULL) == AT_ONCE);
}

int main(int argc, char **argv)
{
	static _Alignas(4096) char buffer[SIZE];
	static struct iocb reads[AT_ONCE];
	int fd = argc == 2 ? open(argv[1], O_RDONLY | O_DIRECT) : -1;

	alarm(LONGEST_LIFE_S);
	pin(0);
	CHECK(fd >= 0 && syscall(SYS_io_setup, AT_ONCE, &context) == 0);
	for (int i = 0; i < AT_ONCE; i++) {
		/* With gaps, or they would merge. */
		reads[i] = (struct iocb){ .aio_lio_opcode = IOCB_CMD_PREAD,
					  .aio_fildes = (uint32_t)fd,
					  .aio_buf = (uintptr_t)buffer,
					  .aio_nbytes = SIZE,
					  .aio_offset = 2 * SIZE * i };
		list[i] = &reads[i];
	}
	time_batches(read_together, 4, AT_ONCE);
	return 0;
}
