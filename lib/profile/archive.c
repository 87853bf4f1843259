#include "profile/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"

static int fail_in(const char *folder, int cause, struct error *error)
{
	return fail(error, STATUS_FAILED, "cannot write to %s: %s", folder, strerror(cause));
}

/* Hidden from `*.folded`. Returns 0 or an errno; the caller removes the file and frees its name. */
static int write_draft(const char *folder, const struct folded *folded, char **path)
{
	mode_t mask = umask(0);

	umask(mask);
	*path = xasprintf("%s/.profile-XXXXXX", folder);

	int fd = mkostemp(*path, O_CLOEXEC);
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");

	if (!out)
		return errno;
	fchmod(fd, 0666 & ~mask);
	folded_write(folded, out);

	int cause = ferror(out) ? errno : 0;

	return fclose(out) ? errno : cause;
}

int archive_check(const char *folder, struct error *error)
{
	char *draft;

	if (mkdir(folder, 0777) && errno != EEXIST)
		return fail_in(folder, errno, error);

	int cause = write_draft(folder, &(struct folded){ 0 }, &draft);

	unlink(draft);
	free(draft);
	return cause ? fail_in(folder, cause, error) : 0;
}

/* Without colons, which scp and tar take for a host's name. The caller frees it. */
static char *path_for(const char *folder, uint64_t start_ns)
{
	struct word time = show_timestamp(start_ns);

	for (char *at = time.text; (at = strchr(at, ':'));)
		memmove(at, at + 1, strlen(at));
	return xasprintf("%s/profile-%s.folded", folder, time.text);
}

int archive_write(const char *folder, uint64_t start_ns, const struct folded *folded,
		  struct error *error)
{
	char *draft, *path = path_for(folder, start_ns);
	int cause = write_draft(folder, folded, &draft);

	/* A last, short interval or another run can start in the same millisecond. */
	while (!cause && access(path, F_OK) == 0) {
		free(path);
		path = path_for(folder, start_ns += NS_PER_MS);
	}
	if (!cause && rename(draft, path))
		cause = errno;
	if (cause)
		unlink(draft);
	free(draft);
	free(path);
	return cause ? fail_in(folder, cause, error) : 0;
}
