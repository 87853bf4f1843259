#include "system/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "system/file.h"

#define KEPT_SPARE 8
#define USUAL_LIMIT 1024
#define HIGHEST_IN_USE 65535 /* the limit itself can be a billion */

static unsigned long long current_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) ? USUAL_LIMIT : limit.rlim_cur;
}

bool descriptors_are_free(size_t count)
{
	size_t wanted = count + KEPT_SPARE;

	/* The lowest are given out first, so from the top down this is soon over. */
	for (unsigned long long fd = current_limit(); wanted && fd-- > 0;)
		wanted -= fcntl((int)fd, F_GETFD) < 0 && errno == EBADF;
	return !wanted;
}

int descriptors_advise(struct error *error)
{
	unsigned long long limit = current_limit();

	return error_advise(error, "As root, raise the hard limit of %llu with `ulimit -n %llu`.",
			    limit, limit < USUAL_LIMIT ? USUAL_LIMIT : 4 * limit);
}

int descriptors_need(size_t count, struct error *error)
{
	if (descriptors_are_free(count))
		return 0;
	fail(error, STATUS_FAILED, "too few file descriptors are left to measure with");
	return descriptors_advise(error);
}

void descriptors_close_all_but_files(void)
{
	unsigned long long limit = current_limit();

	for (int fd = 0; (unsigned long long)fd < limit && fd <= HIGHEST_IN_USE; fd++)
		if (fcntl(fd, F_GETFD) >= 0 && !file_is_regular(fd))
			close(fd);
}
