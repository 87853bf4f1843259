#include "kernel/sockets.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernel/btf_excerpt.h"
#include "kernel/internal.h"
#include "system/file.h"

#define FEWEST_OWNERS 65536

/* The type is a pointer to a function, whose first argument is the tracepoint's own. */
static int argument_count(const struct btf_source *source, const struct btf_type *type)
{
	for (int step = 0; step < 2; step++) {
		if (!type->type || type->type >= source->types.count)
			return 0;
		type = source->types.items[type->type];
	}
	return btf_is_func_proto(type) ? btf_vlen(type) - 1 : 0;
}

bool tcp_hooks_find(struct tcp_hooks *hooks)
{
	struct btf_source source;
	bool is_readable = btf_source_open(&source) == 0;

	*hooks = (struct tcp_hooks){ 0 };
	for (size_t id = 1; is_readable && id < source.types.count; id++) {
		const struct btf_type *type = source.types.items[id];
		const char *name = source.strings + type->name_off;

		if (!btf_is_typedef(type))
			continue;
		if (strcmp(name, "btf_trace_tcp_retransmit_skb") == 0)
			hooks->reports_failures = argument_count(&source, type) > 2;
		hooks->before_send |= strcmp(name, "btf_trace_tcp_sendmsg_locked") == 0;
		hooks->after_send |= strcmp(name, "btf_trace_sock_send_length") == 0;
	}
	btf_source_close(&source);
	return is_readable;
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
	/* As for the shared tables: safe since 6.1, the release of user ring buffers. */
	if (!probe->settings->strict &&
	    libbpf_probe_bpf_map_type(BPF_MAP_TYPE_USER_RINGBUF, NULL) > 0)
		bpf_map__set_map_flags(owners, BPF_F_NO_PREALLOC);
}

int socket_owners_search(struct bpf_object *object, struct error *error)
{
	struct bpf_link *link =
		bpf_program__attach(bpf_object__find_program_by_name(object, "owner_search"));
	int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -errno, result = fd < 0 ? fd : 0;
	char nothing;

	/* The kernel pauses after each million files. */
	while (!result && read(fd, &nothing, 1) < 0)
		result = errno == EAGAIN ? 0 : -errno;
	if (fd >= 0)
		close(fd);
	bpf_link__destroy(link);
	return result ? fail_in_kernel(error, "iterate over open files", result) : 0;
}
