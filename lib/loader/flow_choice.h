/* The parsers of --port, --addr and --netns. Each adds a LIST to a `struct choice`. */
#pragma once

#include "base/error.h"
#include "bpf/abi/flow.h"

int option_ports(void *choice, const char *list, struct error *error);
int option_networks(void *choice, const char *list, struct error *error);
int option_namespaces(void *choice, const char *list, struct error *error);
