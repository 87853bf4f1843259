/* What the name of the function that a thread sleeps in means, in the kernel and in user space. */
#pragma once

#include <stdbool.h>

#define WCHAN_PREFIX_BYTES 24

static inline __attribute__((always_inline)) bool wchan_begins(const char *wchan,
							       const char *prefix)
{
	for (int i = 0; i < WCHAN_PREFIX_BYTES && prefix[i]; i++)
		if (wchan[i] != prefix[i])
			return false;
	return true;
}

/*
 * Whether it waits for a filesystem's answer. These waits can be interruptible, and so have the
 * state of a thread that waits for work. A FUSE daemon's own wait for requests is not among them.
 */
static inline __attribute__((always_inline)) bool wchan_is_in_filesystem(const char *wchan)
{
	static const char prefixes[][WCHAN_PREFIX_BYTES] = {
		"request_wait_answer",
		"fuse_",
		"__fuse_",
		"rpc_wait_bit",
		"nfs_wait",
		"nfs4_wait",
		"nfs4_delay",
		"cifs_wait_for_server",
		"cifs_reconnect_tcon",
		"smb2_reconnect",
		"p9_client_",
		"ceph_mdsc_",
		"__ceph_get_caps",
		"autofs_wait",
		"__break_lease",
	};
	static const char daemon[] = "fuse_dev_";

	for (unsigned int i = 0; i < sizeof(prefixes) / sizeof(*prefixes); i++)
		if (wchan_begins(wchan, prefixes[i]))
			return !wchan_begins(wchan, daemon);
	return false;
}
