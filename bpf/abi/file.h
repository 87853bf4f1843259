/* A file, pipe or socket, as bpf/track/call_file.h describes it and lib/loader names it. */
#pragma once

#include "bpf/abi/path.h"

struct file_record {
	__u64 inode;
	__u16 kind;
	__u16 start; /* enum path_start */
	__u16 length;
	__u16 family;
	__u16 protocol;
	__u16 local_port;
	__u16 remote_port; /* in network order */
	__u16 pad;
	__u32 local[4]; /* IPv4 takes the first word */
	__u32 remote[4];
	char text[PATH_BYTES + 8]; /* of a Unix socket, its sun_path or else that of its peer */
};

/* Records are passed on without the unused part of their text, in whole words. */
static inline __u32 file_record_size(const struct file_record *record)
{
	return __builtin_offsetof(struct file_record, text) + ((record->length + 8U) & ~7U);
}
