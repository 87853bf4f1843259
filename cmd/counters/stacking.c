#include "cmd/counters/stacking.h"

#include <ctype.h>
#include <errno.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "system/procfs.h"
#include "system/block_devices.h"
#include "system/file.h"

#define NETLINK_BUFFER 32768

static bool has_slaves(const char *name)
{
	char disk[DEVICE_NAME_SIZE];
	struct strings slaves = { 0 };

	snprintf(disk, sizeof(disk), "%s", name);
	for (char *slash; (slash = strchr(disk, '/'));)
		*slash = '!';
	file_list(&slaves, "/sys/class/block/%s/slaves/*", disk);

	bool found = slaves.count;

	strings_free(&slaves);
	return found;
}

/* The kernel names them sda1, or nvme0n1p1 where the disk's name ends in a digit. */
static bool is_partition(const char *name, const struct index *disks)
{
	char disk[DEVICE_NAME_SIZE];
	size_t length = strlen(name);

	while (length && isdigit((unsigned char)name[length - 1]))
		length--;
	if (!name[length])
		return false;
	if (length > 1 && name[length - 1] == 'p' && isdigit((unsigned char)name[length - 2]))
		length--;
	snprintf(disk, sizeof(disk), "%.*s", (int)length, name);
	return index_get(disks, hash_text(0, disk));
}

static uint64_t multipath_head_key(const char *name)
{
	return hash_text(1, name);
}

/* The paths count, since older heads keep no figures. */
void disk_index_add(struct index *disks, const char *name)
{
	char *head = block_namespace_of(name);

	index_put(disks, hash_text(0, name), disks);
	if (head)
		index_put(disks, multipath_head_key(head), disks);
	free(head);
}

bool disk_is_stacked(const char *name, const struct index *disks)
{
	/* These appear before they are joined to the devices, or the file, below them. */
	static const char *const drivers[] = { "dm-", "md", "loop", "bcache", "drbd" };

	for (size_t i = 0; i < COUNT_OF(drivers); i++)
		if (text_starts_with(name, drivers[i]))
			return true;
	return is_partition(name, disks) || index_get(disks, multipath_head_key(name)) ||
	       has_slaves(name);
}

struct link {
	uint32_t number;
	uint32_t master;
	bool is_stacked;
};

static bool is_among(const char *kind, const char *const *kinds)
{
	while (*kinds && strcmp(*kinds, kind) != 0)
		kinds++;
	return *kinds;
}

/* `has_lower` is whether it names another link of this namespace as the one that it rests on. */
static bool kind_is_stacked(const char *kind, bool has_lower)
{
	/* These hand their traffic to whichever link a route or a port leads to. */
	static const char *const carried[] = {
		"bridge",    "bond",   "team",     "vrf",       "openvswitch", "batadv",
		"hsr",       "ifb",    "nlmon",    "vxlan",     "geneve",      "bareudp",
		"gre",       "gretap", "ip6gre",   "ip6gretap", "erspan",      "ip6erspan",
		"ipip",      "sit",    "ip6tnl",   "vti",       "vti6",        "xfrm",
		"wireguard", "ovpn",   "ovpn-dco", "gtp",       "amt",         NULL,
	};
	/* The link that these name is a peer, or keeps counts of its own. */
	static const char *const paired[] = { "veth", "vxcan", "netkit", "ipoib", NULL };

	return is_among(kind, carried) || (has_lower && !is_among(kind, paired));
}

/* Its payload, or NULL. The kernel ends each text with a NUL. */
static const void *attribute(const struct rtattr *at, int size, unsigned short type, int *length)
{
	for (; at && RTA_OK(at, size); at = RTA_NEXT(at, size))
		if ((at->rta_type & NLA_TYPE_MASK) == type) {
			if (length)
				*length = (int)RTA_PAYLOAD(at);
			return RTA_DATA(at);
		}
	return NULL;
}

static void add_link(struct links *links, const struct nlmsghdr *message)
{
	const struct ifinfomsg *head = NLMSG_DATA(message);
	const struct rtattr *all = IFLA_RTA(head);
	int size = (int)IFLA_PAYLOAD(message), details_size = 0;
	const char *name = attribute(all, size, IFLA_IFNAME, NULL);
	const uint32_t *master = attribute(all, size, IFLA_MASTER, NULL);
	const uint32_t *lower = attribute(all, size, IFLA_LINK, NULL);
	const struct rtattr *details = attribute(all, size, IFLA_LINKINFO, &details_size);
	const char *kind = attribute(details, details_size, IFLA_INFO_KIND, NULL);
	struct link link = { .number = (uint32_t)head->ifi_index, .master = master ? *master : 0 };

	if (!name || index_get(&links->by_name, hash_text(0, name)))
		return;
	/* What carries a container's macvlan or tunnel is out of sight, so it counts itself. */
	link.is_stacked =
		!attribute(all, size, IFLA_LINK_NETNSID, NULL) &&
		kind_is_stacked(kind ? kind : "", lower && *lower && *lower != link.number);
	index_put(&links->by_name, hash_text(0, name),
		  memcpy(xcalloc(1, sizeof(link)), &link, sizeof(link)));
}

/* Returns 0 or an errno. */
static int receive_links(struct links *links, int fd)
{
	_Alignas(struct nlmsghdr) char buffer[NETLINK_BUFFER];

	for (;;) {
		ssize_t size = recv(fd, buffer, sizeof(buffer), 0);

		if (size <= 0)
			return size ? errno : EPROTO;
		for (const struct nlmsghdr *message = (void *)buffer; NLMSG_OK(message, size);
		     message = NLMSG_NEXT(message, size)) {
			if (message->nlmsg_type == NLMSG_DONE)
				return 0;
			if (message->nlmsg_type == NLMSG_ERROR)
				return -((const struct nlmsgerr *)NLMSG_DATA(message))->error;
			if (message->nlmsg_type == RTM_NEWLINK)
				add_link(links, message);
		}
	}
}

/* A master need have no kind: a cloud's paravirtual link takes a physical function as its port. */
static void mark_masters(struct links *links)
{
	const struct index *all = &links->by_name;
	struct index masters = { 0 };

	for (size_t i = 0; i < all->size; i++) {
		struct link *link = all->slots[i].value;

		if (link && link->master)
			index_put(&masters, hash_word(0, link->master), link);
	}
	for (size_t i = 0; i < all->size; i++) {
		struct link *link = all->slots[i].value;

		if (link && index_get(&masters, hash_word(0, link->number)))
			link->is_stacked = true;
	}
	index_free(&masters, NULL);
}

static void list_links(struct links *links)
{
	struct {
		struct nlmsghdr head;
		struct ifinfomsg any;
		struct rtattr filter_head;
		uint32_t filter;
	} request = {
		.head = { sizeof(request), RTM_GETLINK, NLM_F_REQUEST | NLM_F_DUMP, 0, 0 },
		.filter_head = { RTA_LENGTH(sizeof(uint32_t)), IFLA_EXT_MASK },
		.filter = RTEXT_FILTER_SKIP_STATS,
	};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	index_free(&links->by_name, free);
	links->cause = fd < 0 || send(fd, &request, sizeof(request), 0) < 0
			       ? errno
			       : receive_links(links, fd);
	if (fd >= 0)
		close(fd);
	mark_masters(links);
}

void links_open(struct links *links)
{
	struct sockaddr_nl changes = { .nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK };

	*links = (struct links){
		.news = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE),
	};
	if (links->news < 0 || bind(links->news, (struct sockaddr *)&changes, sizeof(changes)))
		links->cause = errno;
	else
		list_links(links);
}

bool links_refresh(struct links *links, bool has_changed)
{
	while (links->news >= 0 && (recv(links->news, NULL, 0, 0) >= 0 || errno == ENOBUFS))
		has_changed = true;
	if (has_changed)
		list_links(links);
	return has_changed;
}

void links_tell_stacked(const struct links *links, const char *name, bool *is_stacked)
{
	const struct link *link = index_get(&links->by_name, hash_text(0, name));

	if (link)
		*is_stacked = link->is_stacked;
}

void links_close(struct links *links)
{
	if (links->news >= 0)
		close(links->news);
	index_free(&links->by_name, free);
}
