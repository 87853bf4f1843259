/* IP addresses and networks. Each is held as IPv6, with IPv4 mapped into it (::ffff:a.b.c.d). */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct network {
	struct in6_addr address; /* zero outside the mask */
	struct in6_addr mask;
};

/* Takes an address, with or without /LENGTH. */
int network_parse(const char *text, struct network *network, struct error *error);

struct address_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* These take 16 bytes. */
bool address_is_loopback(const void *address);
struct address_text show_address(const void *address);                 /* 10.0.0.1, fd00::1 */
struct address_text show_endpoint(const void *address, uint16_t port); /* [fd00::1]:80 */
