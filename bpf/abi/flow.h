/* Which flows the user chose, as the hooks and lib/loader/flow_choice.c both see it. */
#pragma once

#include <linux/types.h>

#define MAX_CHOICES 16

struct chosen_network {
	__u64 address[2];
	__u64 mask[2];
};

/* A count of 0 chooses all. */
struct choice {
	__u32 port_count;
	__u32 network_count;
	__u32 netns_count;
	__u32 namespaces[MAX_CHOICES];
	struct chosen_network networks[MAX_CHOICES];
	__u8 ports[65536 / 8];
};
