/*
 * Local ports and tracked connections, in each network namespace that has a process.
 *
 * connect() can use a local port once for each pair of a source address and an endpoint, so ports
 * run out for one endpoint at a time. A port that bind() has taken is lost to all of them.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/top/limits.h"
#include "system/address.h"
#include "system/file.h"

#define PORTS 65536

/* Listing the sockets in TIME_WAIT is slow, so fewer than this share of the range are left out. */
#define TIME_WAIT_FROM_SHARE 20

/* The values of net.ipv4.tcp_tw_reuse. */
#define REUSE_ALWAYS 1
#define REUSE_ON_LOOPBACK 2

/* Calls `visit` with one process of each namespace. */
static void for_each_namespace(struct limits *limits,
			       void (*visit)(struct limits *limits, const struct process *member,
					     uint32_t shown_namespace))
{
	uint32_t own = (uint32_t)file_inode("/proc/self/ns/net");
	struct index seen = { 0 };

	for (size_t i = 0; i < limits->processes->living.count; i++) {
		struct process *process = limits->processes->living.items[i];
		uint32_t inode = process->facts.net_ns;

		if ((inode != own && !limits_concern(limits, process)) ||
		    index_get(&seen, hash_word(0, inode)))
			continue;
		index_put(&seen, hash_word(0, inode), process);
		visit(limits, process, inode == own ? 0 : inode);
	}
	index_free(&seen, NULL);
}

/* Each CPU has a line, in hexadecimal. Returns false if the kernel has no such file. */
static bool read_conntrack_counts(const struct process *member, uint64_t *entries, uint64_t *drops)
{
	enum {
		ENTRIES = 0,
		INSERT_FAILED = 9,
		DROP = 10
	};
	FILE *file = file_stream("/proc/%u/net/stat/nf_conntrack", member->tid);
	uint64_t dropped = 0, clashed = 0;
	char line[512];

	if (!file)
		return false;
	for (bool is_heading = true; fgets(line, sizeof(line), file); is_heading = false) {
		uint64_t numbers[DROP + 1];
		char *at = line;

		if (is_heading)
			continue;
		for (size_t i = 0; i < COUNT_OF(numbers); i++)
			numbers[i] = strtoull(at, &at, 16);
		*entries = numbers[ENTRIES];
		dropped += numbers[DROP];
		clashed += numbers[INSERT_FAILED];
	}
	fclose(file);
	/* The loser of a race for one entry is dropped too, however much room there is. */
	*drops = dropped > clashed ? dropped - clashed : 0;
	return true;
}

static void add_conntrack(struct limits *limits, const struct process *member, uint32_t namespace)
{
	struct limit limit = {
		.resource = RESOURCE_CONNTRACK,
		.object = "machine",
		.setting = "net.netfilter.nf_conntrack_max",
		.namespace = namespace,
		.limit = (uint64_t)file_number(0, "/proc/sys/net/netfilter/nf_conntrack_max"),
	};
	uint64_t drops;

	if (!limit.limit)
		return;
	if (read_conntrack_counts(member, &limit.used, &drops))
		limit.refusals =
			limits_growth(limits, hash_text(namespace, limit.setting), drops, false);
	else if (!namespace)
		limit.used = (uint64_t)file_number(0, "/proc/sys/net/netfilter/nf_conntrack_count");
	if (limit.used || limit.refusals.value)
		limits_add(limits, &limit);
}

void conntrack_limits_read(struct limits *limits)
{
	for_each_namespace(limits, add_conntrack);
}

/* The ports in use for one endpoint or, without one, those that are bound. */
struct port_group {
	struct port_use use;
	uint64_t ports;
	uint64_t holder; /* the id of the process that has most of them */
	uint64_t held;
};

struct port_count {
	const struct top_process *settings;
	struct port_group bound;
	uint8_t is_bound[PORTS / 8];
	struct index groups;
	struct index seen; /* a socket that processes share is listed for each */
	struct index held; /* by group and process */
};

static void count_holder(struct port_count *count, struct port_group *group, uint64_t process)
{
	uint64_t key = hash_word(hash_word(0, (uintptr_t)group), process);
	uint64_t held = (uintptr_t)index_get(&count->held, key) + 1;

	index_put(&count->held, key, (void *)(uintptr_t)held);
	if (held > group->held) {
		group->held = held;
		group->holder = process;
	}
}

static bool is_bound(const struct port_count *count, uint32_t port)
{
	return count->is_bound[port / 8] >> port % 8 & 1;
}

static void count_bound(struct port_count *count, const struct open_file *open)
{
	if (is_bound(count, open->port))
		return;
	count->is_bound[open->port / 8] |= (uint8_t)(1 << open->port % 8);
	count->bound.ports++;
	count_holder(count, &count->bound, open->process);
}

/* `process` is 0 for a socket in TIME_WAIT. */
static void count_connected(struct port_count *count, const struct port_use *use, uint32_t port,
			    uint64_t process)
{
	uint64_t key = hash_word(0, use->destination_port);

	for (size_t i = 0; i < COUNT_OF(use->source); i++)
		key = hash_word(key, (uint64_t)use->source[i] << 32 | use->destination[i]);
	/* A connection to a listener has the listener's port. */
	if (port < count->settings->first_port || port > count->settings->last_port ||
	    is_bound(count, port) || index_get(&count->seen, hash_word(key, port)))
		return;

	struct port_group *group = index_get(&count->groups, key);

	if (!group) {
		group = xcalloc(1, sizeof(*group));
		group->use = *use;
		index_put(&count->groups, key, group);
	}
	index_put(&count->seen, hash_word(key, port), group);
	group->ports++;
	if (process)
		count_holder(count, group, process);
}

/* Takes "ADDRESS:PORT" as /proc/net/tcp and tcp6 write it. Returns what follows, or NULL. */
static char *parse_endpoint(char *text, uint32_t address[4], uint32_t *port)
{
	text += strspn(text, " ");

	size_t digits = strcspn(text, ":"), words = digits / 8;

	if ((digits != 8 && digits != 32) || !text[digits])
		return NULL;
	memcpy(address, (uint32_t[4]){ 0, 0, htonl(0xffff), 0 }, 4 * sizeof(uint32_t));
	for (size_t i = 0; i < words; i++) {
		char word[9] = "";

		memcpy(word, text + 8 * i, 8);
		address[4 - words + i] = (uint32_t)strtoul(word, NULL, 16);
	}
	*port = (uint32_t)strtoul(text + digits + 1, &text, 16);
	return text;
}

static void count_time_wait(struct port_count *count, const struct process *member,
			    const char *name)
{
	FILE *file = file_stream("/proc/%u/net/%s", member->tid, name);
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		struct port_use use;
		uint32_t port;
		char *at = strchr(line, ':');

		at = at ? parse_endpoint(at + 1, use.source, &port) : NULL;
		at = at ? parse_endpoint(at, use.destination, &use.destination_port) : NULL;
		if (at && strtoul(at, NULL, 16) == TCP_TIME_WAIT &&
		    !(member->facts.tcp_tw_reuse == REUSE_ON_LOOPBACK &&
		      address_is_loopback(use.destination)))
			count_connected(count, &use, port, 0);
	}
	if (file)
		fclose(file);
}

static bool time_wait_matters(const struct process *member, uint64_t range)
{
	char text[1024];

	if (member->facts.tcp_tw_reuse == REUSE_ALWAYS)
		return false;
	file_read(text, sizeof(text), "/proc/%u/net/sockstat", member->tid);

	const char *field = strstr(text, " tw ");

	return field && strtoull(field + strlen(" tw "), NULL, 10) > range / TIME_WAIT_FROM_SHARE;
}

static void add_group(struct limits *limits, const struct port_count *count,
		      const struct port_group *group, struct limit limit)
{
	struct address_text endpoint =
		show_endpoint(group->use.destination, (uint16_t)group->use.destination_port);
	const struct port_group *most = group->held > count->bound.held ? group : &count->bound;

	limit.object = group == &count->bound ? "any endpoint" : endpoint.text;
	limit.used = count->bound.ports + (group == &count->bound ? 0 : group->ports);
	limit.holder = process_find(limits->processes, most->holder);
	limit.holder_used = KNOWN(most->held);
	limits_add(limits, &limit);
}

static void add_ports(struct limits *limits, const struct process *member, uint32_t namespace)
{
	struct port_count count = { .settings = &member->facts };
	struct limit limit = { .resource = RESOURCE_PORTS,
			       .setting = "net.ipv4.ip_local_port_range",
			       .namespace = namespace,
			       .limit = member->facts.last_port + 1U - member->facts.first_port };

	for (uint32_t kind = OPEN_BOUND; kind <= OPEN_CONNECTED; kind++)
		for (size_t i = 0; i < limits->open_file_count; i++) {
			const struct open_file *open = &limits->open_files[i];

			if (open->kind != kind || open->net_ns != member->facts.net_ns)
				continue;
			if (kind == OPEN_BOUND)
				count_bound(&count, open);
			else
				count_connected(&count, &open->use, open->port, open->process);
		}
	if (time_wait_matters(member, limit.limit)) {
		count_time_wait(&count, member, "tcp");
		count_time_wait(&count, member, "tcp6");
	}
	if (count.bound.ports)
		add_group(limits, &count, &count.bound, limit);
	for (size_t i = 0; i < count.groups.size; i++) {
		const struct port_group *group = count.groups.slots[i].value;

		/* Where the bound ports are the trouble, every endpoint would repeat it. */
		if (group &&
		    (group->ports * 10 >= limit.limit - count.bound.ports ||
		     (group->ports + count.bound.ports) * 100 < limit.limit * LISTED_FROM_PCT))
			add_group(limits, &count, group, limit);
	}
	index_free(&count.groups, free);
	index_free(&count.seen, NULL);
	index_free(&count.held, NULL);
}

void port_limits_read(struct limits *limits)
{
	for_each_namespace(limits, add_ports);
}
