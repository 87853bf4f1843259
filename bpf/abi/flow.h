/* Flows, and which of them the user chose, as the hooks and user space both see them. */
#pragma once

#include <linux/types.h>

#define MAX_CHOICES 16
#define DNS_PORT 53

/* Addresses are IPv6, in network order; IPv4 is mapped into them. */
struct flow {
	__u64 laddr[2];
	__u64 raddr[2];
	__u32 netns;
	__u16 lport;
	__u16 rport;
};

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
