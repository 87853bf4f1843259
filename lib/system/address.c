#include "system/address.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"

#define IPV4_AT 12 /* in a mapped address */

int network_parse(const char *text, struct network *network, struct error *error)
{
	const char *slash = strchr(text, '/');
	char *address = xstrndup(text, strcspn(text, "/"));
	uint8_t *bytes = network->address.s6_addr;

	*network = (struct network){ .address.s6_addr = { [10] = 0xff, [11] = 0xff } };

	bool is_ipv4 = inet_pton(AF_INET, address, bytes + IPV4_AT) == 1;
	bool is_valid = is_ipv4 || inet_pton(AF_INET6, address, bytes) == 1;
	uint64_t longest = is_ipv4 ? 32 : 128, length = longest;

	free(address);
	if (!is_valid) {
		fail(error, STATUS_USAGE, "'%s' is not an IP address or network", text);
		return error_advise(error,
				    "Give numbers, such as 10.0.0.7, 10.0.0.0/8 or fd00::/8; "
				    "names are not looked up.");
	}
	if (slash && parse_integer(slash + 1, 0, longest, &length, error))
		return error_prefix(error, "the prefix length of '%s'", text);
	for (uint64_t bit = 0; bit < 128 - longest + length; bit++)
		network->mask.s6_addr[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
	for (size_t i = 0; i < sizeof(network->mask); i++)
		bytes[i] &= network->mask.s6_addr[i];
	return 0;
}

struct address_text show_address(const void *address)
{
	struct address_text shown;
	struct in6_addr copy;

	memcpy(&copy, address, sizeof(copy));
	if (IN6_IS_ADDR_V4MAPPED(&copy))
		inet_ntop(AF_INET, copy.s6_addr + IPV4_AT, shown.text, sizeof(shown.text));
	else
		inet_ntop(AF_INET6, &copy, shown.text, sizeof(shown.text));
	return shown;
}

struct address_text show_endpoint(const void *address, uint16_t port)
{
	struct address_text host = show_address(address), shown;

	snprintf(shown.text, sizeof(shown.text), strchr(host.text, ':') ? "[%.45s]:%u" : "%.45s:%u",
		 host.text, port);
	return shown;
}

bool address_is_loopback(const void *address)
{
	struct in6_addr copy;

	memcpy(&copy, address, sizeof(copy));
	return IN6_IS_ADDR_V4MAPPED(&copy) ? copy.s6_addr[12] == IN_LOOPBACKNET
					   : IN6_IS_ADDR_LOOPBACK(&copy);
}
