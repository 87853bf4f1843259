/* The parsers of --port, --addr and --netns. Each adds a LIST to a `struct choice`. */
#pragma once

#include "base/error.h"
#include "bpf/abi/flow.h"

int option_ports(void *choice, const char *list, struct error *error);
int option_networks(void *choice, const char *list, struct error *error);
int option_namespaces(void *choice, const char *list, struct error *error);

#define FLOW_OPTION(state, option_name, parser, option_help)               \
	{                                                                  \
		.name = (option_name), .value = "LIST", .parse = (parser), \
		.offset = offsetof(state, choice), .help = (option_help)   \
	}

/* The entries of all three in the options of a command whose state has a member `choice`. */
#define FLOW_OPTIONS(state)                                                                       \
	FLOW_OPTION(state, "port", option_ports,                                                  \
		    "Only flows with one of these ports, at either end"),                         \
		FLOW_OPTION(                                                                      \
			state, "addr", option_networks,                                           \
			"Only flows with an end at one of these addresses or networks (CIDR)"),   \
		FLOW_OPTION(state, "netns", option_namespaces,                                    \
			    "Only these network namespaces: names of ip netns, inodes, or paths " \
			    "such as "                                                            \
			    "/proc/PID/ns/net")
