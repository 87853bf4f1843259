#include "cmd/tcpretrans/owners.h"

#include <stdlib.h>
#include <string.h>

#include "loader/btf_query.h"
#include "loader/internal.h"
#include "system/file.h"

#define FEWEST_OWNERS 65536

bool tcp_hooks_find(struct tcp_hooks *hooks)
{
	hooks->reports_failures = btf_argument_count("tcp_retransmit_skb") > 2;
	hooks->before_send = btf_has_tracepoint("tcp_sendmsg_locked");
	hooks->after_send = btf_has_tracepoint("sock_send_length");
	return !kernel_btf()->result;
}

/* Unlike its neighbours in that file, this number covers every namespace. */
static uint32_t tcp_sockets_on_machine(void)
{
	char text[1024];

	if (file_read(text, sizeof(text), "/proc/net/sockstat") <= 0)
		return 0;

	const char *field = strstr(text, " alloc ");

	return field ? (uint32_t)strtoul(field + strlen(" alloc "), NULL, 10) : 0;
}

void socket_owners_configure(const struct probe *probe, struct bpf_object *object,
			     const struct tcp_hooks *hooks)
{
	struct bpf_map *owners = bpf_object__find_map_by_name(object, "owners");

	bpf_program__set_autoload(bpf_object__find_program_by_name(object, "owner_on_send"),
				  hooks->before_send);
	bpf_program__set_autoload(bpf_object__find_program_by_name(object, "owner_on_sent"),
				  !hooks->before_send && hooks->after_send);
	bpf_program__set_autoload(bpf_object__find_program_by_name(object, "owner_on_read"),
				  !hooks->before_send);
	bpf_program__set_autoattach(bpf_object__find_program_by_name(object, "owner_search"),
				    false);
	bpf_map__set_max_entries(owners, FEWEST_OWNERS + 2 * tcp_sockets_on_machine());
	loader_grow_on_demand(probe, owners);
}

int socket_owners_search(struct bpf_object *object, struct error *error)
{
	struct bpf_link *link =
		bpf_program__attach(bpf_object__find_program_by_name(object, "owner_search"));
	int result = iterator_read_all(link, NULL, error);

	bpf_link__destroy(link);
	return result;
}
