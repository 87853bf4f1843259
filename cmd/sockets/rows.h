/* From what the hooks counted to columns. */
#pragma once

#include "cmd/sockets/hooks.h"

void socket_row_set_key(const struct socket_hooks *hooks, struct row *row,
			const struct row_key *key);
void socket_row_set_counts(const struct socket_hooks *hooks, struct row *row,
			   const struct raw_row *from);

/* Fills the table `drops`. With a target, it keeps the packets of the services in `rows`. */
int socket_drops_read(const struct socket_hooks *hooks, struct probe *probe, struct report *report,
		      struct error *error);
