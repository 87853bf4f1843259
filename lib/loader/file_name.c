#include "loader/file_name.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "system/address.h"

static struct address_text endpoint(unsigned int family, const __u32 *address, uint16_t port)
{
	const uint32_t mapped[] = { 0, 0, htonl(0xffff), address[0] };

	return show_endpoint(family == AF_INET ? mapped : address, port);
}

char *pathless_file_name(enum file_kind kind, uint64_t inode, const char *name)
{
	if (kind == FILE_ANONYMOUS)
		return xasprintf("anon_inode:%s", name ? name : "");
	return xasprintf("%s:[%" PRIu64 "]", kind == FILE_PIPE ? "pipe" : "socket", inode);
}

/* NULL for a socket that is neither TCP nor UDP. */
static const char *protocol_name(const struct file_record *file)
{
	if (file->family != AF_INET && file->family != AF_INET6)
		return NULL;
	return file->protocol == IPPROTO_TCP ? "tcp" : file->protocol == IPPROTO_UDP ? "udp" : NULL;
}

static char *socket_name(const struct file_record *file)
{
	const char *protocol = protocol_name(file);

	if (!protocol)
		return pathless_file_name(FILE_SOCKET, file->inode, NULL);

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

	if (file->kind == FILE_PATH)
		return xasprintf("%s%.*s", before, file->length, file->text);
	if (file->kind == FILE_SOCKET)
		return socket_name(file);
	return pathless_file_name(file->kind, file->inode, file->length ? file->text : NULL);
}

char *service_name(const struct file_record *file, bool is_server)
{
	/* An abstract name begins with a NUL, which ss and netstat show as @. */
	if (file->kind == FILE_SOCKET && file->family == AF_UNIX && file->length)
		return xasprintf("unix:%c%.*s", *file->text ? *file->text : '@', file->length - 1,
				 file->text + 1);
	if (file->kind != FILE_SOCKET || !protocol_name(file) || !file->remote_port)
		return file_name(file);
	return xasprintf(
		"%s:%s", protocol_name(file),
		is_server ? endpoint(file->family, file->local, file->local_port).text
			  : endpoint(file->family, file->remote, ntohs(file->remote_port)).text);
}
