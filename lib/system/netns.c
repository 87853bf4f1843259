#include "system/netns.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/suggest.h"
#include "base/text.h"
#include "system/file.h"
#include "system/mounts.h"
#include "system/process.h"
#include "system/procfs.h"
#include "system/worker.h"

#define NAMED_FOLDER "/run/netns/"
#define OWN_NETNS "/proc/thread-self/ns/net"
#define SNMP_SIZE 16384

/* Of "net:[NUMBER]" or "NUMBER"; 0 for anything else. */
static uint32_t parse_inode(const char *text)
{
	bool is_link = text_starts_with(text, "net:[");
	const char *digits = is_link ? text + strlen("net:[") : text;
	char *end;
	unsigned long long inode = strtoull(digits, &end, 10);

	if (*digits < '0' || *digits > '9' || inode > UINT32_MAX ||
	    strcmp(end, is_link ? "]" : "") != 0)
		return 0;
	return (uint32_t)inode;
}

static uint32_t inode_of_process(pid_t pid)
{
	char link[64];

	file_read_link(link, sizeof(link), "/proc/%d/ns/net", pid);
	return parse_inode(link);
}

struct netns *netns_list_find(const struct netns_list *list, uint32_t inode)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].inode == inode)
			return &list->items[i];
	return NULL;
}

void netns_list_read(struct netns_list *list)
{
	struct pids pids = { 0 };
	struct mounts mounts = { 0 };

	list_processes(&pids);
	for (size_t i = 0; i < pids.count; i++) {
		uint32_t inode = inode_of_process(pids.items[i]);

		if (inode && !netns_list_find(list, inode))
			VECTOR_ADD(*list, (struct netns){ .inode = inode, .pid = pids.items[i] });
	}
	mounts_read(&mounts, "/proc/self/mountinfo");
	for (size_t i = 0; i < mounts.count; i++) {
		const struct mount *mount = &mounts.items[i];
		uint32_t inode = strcmp(mount->type, "nsfs") == 0 ? parse_inode(mount->root) : 0;

		if (inode && !netns_list_find(list, inode))
			VECTOR_ADD(*list, (struct netns){ .inode = inode });

		struct netns *netns = netns_list_find(list, inode);

		if (netns && !netns->mount)
			netns->mount = xstrdup(mount->point);
	}
	mounts_free(&mounts);
	free(pids.items);
}

void netns_list_free(struct netns_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i].mount);
	free(list->items);
	*list = (struct netns_list){ 0 };
}

/* Returns a descriptor, or -1 with errno: EINVAL for a file of another kind. */
static int open_netns(const char *path, uint32_t *inode)
{
	struct stat own, status;

	/* Opening a device can have effects, so look first. */
	if (stat(path, &status) || stat(OWN_NETNS, &own))
		return -1;
	errno = EINVAL;

	int fd = status.st_dev == own.st_dev ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	if (fd >= 0 && ioctl(fd, NS_GET_NSTYPE) != CLONE_NEWNET) {
		close(fd);
		errno = EINVAL;
		return -1;
	}
	*inode = (uint32_t)status.st_ino;
	return fd;
}

static int fail_unknown_netns(const char *name, const struct netns_list *list, struct error *error)
{
	struct strings known = { 0 };

	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].mount && text_starts_with(list->items[i].mount, NAMED_FOLDER))
			strings_add(&known, list->items[i].mount + strlen(NAMED_FOLDER));
	for (size_t i = 0; i < list->count; i++) {
		char number[16];

		snprintf(number, sizeof(number), "%u", list->items[i].inode);
		strings_add(&known, number);
	}
	return fail_unknown(error, "network namespace", name, &known);
}

int netns_resolve(const char *name, uint32_t *inode, struct error *error)
{
	if (strchr(name, '/') && path_check_answers(name, error))
		return -1;

	char *path = xasprintf("%s%s", strchr(name, '/') ? "" : NAMED_FOLDER, name);
	int fd = open_netns(path, inode), cause = errno;
	struct netns_list list = { 0 };

	free(path);
	if (fd >= 0) {
		close(fd);
		return 0;
	}
	if (cause == EACCES && !parse_inode(name)) {
		fail(error, STATUS_DENIED, "may not open '%s'", name);
		return error_advise(error, "Run as root: another user's process takes "
					   "CAP_SYS_PTRACE to look at.");
	}
	netns_list_read(&list);
	*inode = parse_inode(name);

	int result = netns_list_find(&list, *inode) ? 0 : fail_unknown_netns(name, &list, error);

	netns_list_free(&list);
	return result;
}

bool snmp_parse_tcp_segments(const char *text, uint64_t *segments, uint64_t *resent)
{
	static const struct parser parser = { .syntax = SYNTAX_HEADED,
					      .picks = { { .key = "Tcp:OutSegs" },
							 { .key = "Tcp:RetransSegs" } },
					      .pick_count = 2 };
	struct record record;

	procfs_parse(&parser, text, strlen(text), &record);
	*segments = record.values[0] + record.values[1];
	*resent = record.values[1];
	return record.present == 3;
}

static bool read_from_inside(const struct netns *netns, char *text)
{
	uint32_t inode = 0;
	int home = open(OWN_NETNS, O_RDONLY | O_CLOEXEC), away = open_netns(netns->mount, &inode);
	bool was_read = false;

	/* The first call proves that there is a way back. */
	if (home >= 0 && away >= 0 && inode == netns->inode && setns(home, CLONE_NEWNET) == 0 &&
	    setns(away, CLONE_NEWNET) == 0) {
		was_read = file_read(text, SNMP_SIZE, "/proc/thread-self/net/snmp") > 0;
		while (setns(home, CLONE_NEWNET) && errno == ENOMEM)
			sched_yield();
	}
	if (home >= 0)
		close(home);
	if (away >= 0)
		close(away);
	return was_read;
}

static void read_segments(struct netns *netns)
{
	char text[SNMP_SIZE];
	/* The process may have moved since it was listed. */
	bool was_read = netns->pid &&
			file_read(text, sizeof(text), "/proc/%d/net/snmp", netns->pid) > 0 &&
			inode_of_process(netns->pid) == netns->inode;

	if (!was_read && netns->mount)
		was_read = read_from_inside(netns, text);
	netns->has_segments =
		was_read && snmp_parse_tcp_segments(text, &netns->segments, &netns->resent);
}

static bool is_chosen(uint32_t inode, const uint32_t *chosen, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (chosen[i] == inode)
			return true;
	return !count;
}

void netns_meter_read(struct netns_meter *meter, const uint32_t *chosen, size_t chosen_count)
{
	struct netns_list earlier = meter->namespaces, *now = &meter->namespaces;

	*meter = (struct netns_meter){ 0 };
	netns_list_read(now);
	for (size_t i = 0; i < now->count; i++) {
		struct netns *netns = &now->items[i];
		const struct netns *before = netns_list_find(&earlier, netns->inode);

		if (!is_chosen(netns->inode, chosen, chosen_count))
			continue;
		read_segments(netns);
		netns->has_growth = netns->has_segments && (!before || before->has_segments);
		if (!netns->has_growth)
			meter->missed++;
		else if (before && before->segments <= netns->segments)
			netns->growth = netns->segments - before->segments;
		else /* it is new, perhaps with the inode of one that has ended */
			netns->growth = netns->segments;
		if (netns->has_growth && before && before->resent <= netns->resent)
			meter->resent += netns->resent - before->resent;
	}
	for (size_t i = 0; i < earlier.count; i++)
		if (earlier.items[i].has_segments && !netns_list_find(now, earlier.items[i].inode))
			meter->missed++;
	netns_list_free(&earlier);
}
