#include "threads/file_name.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "system/address.h"

static struct address_text endpoint(unsigned int family, const __u32 *address, uint16_t port)
{
	const uint32_t mapped[] = { 0, 0, htonl(0xffff), address[0] };

	return show_endpoint(family == AF_INET ? mapped : address, port);
}

static char *socket_name(const struct file_record *file)
{
	const char *protocol = file->protocol == IPPROTO_TCP   ? "tcp"
			       : file->protocol == IPPROTO_UDP ? "udp"
							       : NULL;

	if (!protocol || (file->family != AF_INET && file->family != AF_INET6))
		return xasprintf("socket:[%" PRIu64 "]", (uint64_t)file->inode);

	struct address_text local = endpoint(file->family, file->local, file->local_port);

	if (!file->remote_port)
		return xasprintf("%s:%s", protocol, local.text);
	return xasprintf("%s:%s->%s", protocol, local.text,
			 endpoint(file->family, file->remote, ntohs(file->remote_port)).text);
}

char *file_name(const struct file_record *file)
{
	const char *before = file->start == PATH_CUT        ? "..."
			     : file->start == PATH_DETACHED ? "(detached)"
			     : file->length                 ? ""
							    : "/";

	switch (file->kind) {
	case FILE_PIPE:
		return xasprintf("pipe:[%" PRIu64 "]", (uint64_t)file->inode);
	case FILE_SOCKET:
		return socket_name(file);
	case FILE_ANONYMOUS:
		return xasprintf("anon_inode:%.*s", file->length, file->text);
	default:
		return xasprintf("%s%.*s", before, file->length, file->text);
	}
}
