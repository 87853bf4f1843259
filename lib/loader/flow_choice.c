#include "loader/flow_choice.h"

#include <string.h>

#include "base/parse.h"
#include "system/address.h"
#include "system/netns.h"

static int add_port(struct choice *choice, const char *word, struct error *error)
{
	uint64_t port;

	if (parse_integer(word, 1, UINT16_MAX, &port, error))
		return -1;
	choice->ports[port / 8] |= (uint8_t)(1 << port % 8);
	choice->port_count++;
	return 0;
}

static int add_network(struct choice *choice, const char *word, struct error *error)
{
	struct network network;

	if (choice->network_count == MAX_CHOICES)
		return fail(error, STATUS_USAGE, "at most %d networks can be given", MAX_CHOICES);
	if (network_parse(word, &network, error))
		return -1;

	struct chosen_network *chosen = &choice->networks[choice->network_count++];

	memcpy(chosen->address, &network.address, sizeof(chosen->address));
	memcpy(chosen->mask, &network.mask, sizeof(chosen->mask));
	return 0;
}

static int add_netns(struct choice *choice, const char *word, struct error *error)
{
	if (choice->netns_count == MAX_CHOICES)
		return fail(error, STATUS_USAGE, "at most %d namespaces can be given", MAX_CHOICES);
	return netns_resolve(word, &choice->namespaces[choice->netns_count++], error);
}

static int add_each(int (*add)(struct choice *, const char *, struct error *),
		    struct choice *choice, const char *list, struct error *error)
{
	struct strings words = { 0 };
	int result = parse_list(list, &words, error);

	for (size_t i = 0; !result && i < words.count; i++)
		result = add(choice, words.items[i], error);
	strings_free(&words);
	return result;
}

int option_ports(void *choice, const char *list, struct error *error)
{
	return add_each(add_port, choice, list, error);
}

int option_networks(void *choice, const char *list, struct error *error)
{
	return add_each(add_network, choice, list, error);
}

int option_namespaces(void *choice, const char *list, struct error *error)
{
	return add_each(add_netns, choice, list, error);
}
