/* file_reads FILE: one-byte reads from the page cache, the cheapest file operation there is. */
#include <fcntl.h>

#include "batches.h"

static int file;

static void read_cached(long times)
{
	char byte;

	while (times-- > 0)
		CHECK(pread(file, &byte, 1, 0) == 1);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	file = open(argv[1], O_RDWR | O_CREAT, 0600);
	CHECK(write(file, "x", 1) == 1);
	pin(0);
	time_batches(read_cached, 500, 1);
	return 0;
}
