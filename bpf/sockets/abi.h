/* What the hooks of `sockets` and its user space exchange. */
#pragma once

#include "bpf/abi/abi.h"

enum {
	BY_ENDPOINT = BY_OWN << 0,
	BY_CLIENT = BY_OWN << 1, /* the client's address and port */
	BY_NETNS = BY_OWN << 2,
	BY_WORKER = BY_OWN << 3, /* a server's rows go to the processes that use its connections */
	BY_PEER = BY_OWN << 4,
};
