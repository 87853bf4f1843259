/* Sockets of every kind for the workloads of `sockets`, named as "tcp:127.0.0.1" or "unix:@name".
 */
#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/un.h>

#include "workload.h"

struct endpoint {
	int type;
	int protocol;
	socklen_t size;
	union {
		struct sockaddr any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
		struct sockaddr_un local;
	};
};

/* The kinds are tcp, mptcp, udp, unix and dgram. The port is PORT from the environment, or else
 * 7000. */
static inline struct endpoint endpoint_of(const char *text)
{
	CHECK(text && strchr(text, ':'));

	const char *name = strchr(text, ':') + 1;
	bool is_datagram = !strncmp(text, "udp", 3) || !strncmp(text, "dgram", 5);
	uint16_t port = htons(getenv("PORT") ? (uint16_t)number(getenv("PORT")) : 7000);
	struct endpoint at = { .type = is_datagram ? SOCK_DGRAM : SOCK_STREAM };

	at.protocol = strncmp(text, "mptcp", 5) ? 0 : IPPROTO_MPTCP;
	if (!strncmp(text, "unix", 4) || !strncmp(text, "dgram", 5)) {
		at.local = (struct sockaddr_un){ .sun_family = AF_UNIX };
		snprintf(at.local.sun_path, sizeof(at.local.sun_path), "%s", name);
		at.local.sun_path[0] = (char)(*name == '@' ? '\0' : *name);
		at.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
	} else if (strchr(name, ':')) {
		at.ipv6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = port };
		at.size = sizeof(at.ipv6);
		CHECK(inet_pton(AF_INET6, name, &at.ipv6.sin6_addr) == 1);
	} else {
		at.ipv4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = port };
		at.size = sizeof(at.ipv4);
		CHECK(inet_pton(AF_INET, name, &at.ipv4.sin_addr) == 1);
	}
	return at;
}

static inline int socket_for(const struct endpoint *at, int flags)
{
	int fd = socket(at->any.sa_family, at->type | flags, at->protocol);

	CHECK(fd >= 0);
	return fd;
}

static inline void set_option(int fd, int level, int name, int value)
{
	CHECK(setsockopt(fd, level, name, &value, sizeof(value)) == 0);
}

static inline int listen_at(const struct endpoint *at, int backlog)
{
	int fd = socket_for(at, 0);

	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	CHECK(bind(fd, &at->any, at->size) == 0);
	CHECK(at->type == SOCK_DGRAM || listen(fd, backlog) == 0);
	return fd;
}

static inline int connect_to(const struct endpoint *at)
{
	int fd = socket_for(at, 0);

	CHECK(connect(fd, &at->any, at->size) == 0);
	return fd;
}

/* The socket on which a server reads its next client. */
static inline int take_client(const struct endpoint *at, int listener)
{
	int fd = at->type == SOCK_DGRAM ? listener : accept(listener, NULL, NULL);

	CHECK(fd >= 0);
	return fd;
}

/* Reads one request, and answers it after the delay. Returns false at the end of a stream. */
static inline bool answer(const struct endpoint *at, int fd, long long delay_ns)
{
	struct endpoint from = { .size = sizeof(from.local) };
	char request[64];
	bool is_datagram = at->type == SOCK_DGRAM;

	if (recvfrom(fd, request, sizeof(request), 0, &from.any, &from.size) <= 0)
		return false;
	if (delay_ns)
		nap(delay_ns);
	CHECK(sendto(fd, "reply", 5, 0, is_datagram ? &from.any : NULL,
		     is_datagram ? from.size : 0) == 5);
	return true;
}

static inline void ask(int fd)
{
	static long long serial;

	serial++;
	CHECK(send(fd, &serial, sizeof(serial), 0) == sizeof(serial));
}

static inline void await_reply(int fd)
{
	char reply[512];

	CHECK(recv(fd, reply, sizeof(reply), 0) > 0);
}
