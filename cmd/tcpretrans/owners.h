/* The user-space half of bpf/tcpretrans/socket_owner.h. */
#pragma once

#include "loader/loader.h"

/* What this kernel's TCP tracepoints offer. */
struct tcp_hooks {
	bool reports_failures; /* tcp_retransmit_skb has an error, and fires on failures too */
	bool before_send;
	bool after_send;
};

/* False if the kernel's BTF cannot be read. */
bool tcp_hooks_find(struct tcp_hooks *hooks);

/* Before loader_load(): chooses the hooks, and sizes the table of owners. */
void socket_owners_configure(const struct probe *probe, struct bpf_object *object,
			     const struct tcp_hooks *hooks);

/* After it: finds the owners of the sockets that are already open. */
int socket_owners_search(struct bpf_object *object, struct error *error);
