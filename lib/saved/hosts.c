#include "saved/hosts.h"

#include <stdlib.h>
#include <string.h>

struct host *hosts_find(const struct hosts *hosts, const char *name)
{
	return name ? index_get(&hosts->by_name, hash_text(0, name)) : NULL;
}

struct host *hosts_add(struct hosts *hosts, const char *name)
{
	struct host *host = hosts_find(hosts, name);

	if (host)
		return host;
	host = xcalloc(1, sizeof(*host));
	VECTOR_ADD(hosts->all, host);
	if (name) {
		host->name = xstrdup(name);
		index_put(&hosts->by_name, hash_text(0, name), host);
	}
	return host;
}

size_t hosts_count(const struct hosts *hosts)
{
	return hosts->by_name.count;
}

static int by_name(const void *left, const void *right)
{
	const struct host *a = *(struct host *const *)left, *b = *(struct host *const *)right;

	return strverscmp(a->name ? a->name : "", b->name ? b->name : "");
}

void hosts_sort(struct hosts *hosts)
{
	sort_items(hosts->all.items, hosts->all.count, sizeof(struct host *), by_name);
}

void hosts_free(struct hosts *hosts)
{
	for (size_t i = 0; i < hosts->all.count; i++) {
		struct host *host = hosts->all.items[i];

		row_free(host->total);
		free(host->periods.items);
		free(host->name);
		free(host);
	}
	free(hosts->all.items);
	index_free(&hosts->by_name, NULL);
}

uint64_t host_cover(struct host *host, uint64_t start_ns, uint64_t duration_ns)
{
	struct period window = { start_ns, start_ns + duration_ns }, joined = window;
	struct period *items = host->periods.items;
	size_t count = host->periods.count, last = count, first;
	uint64_t shared_ns = 0;

	while (last && items[last - 1].start_ns > window.end_ns + PERIOD_SLACK_NS)
		last--;
	for (first = last; first && items[first - 1].end_ns + PERIOD_SLACK_NS >= start_ns;
	     first--) {
		struct period old = items[first - 1];
		uint64_t from = old.start_ns > start_ns ? old.start_ns : start_ns;
		uint64_t to = old.end_ns < window.end_ns ? old.end_ns : window.end_ns;

		if (to > from + PERIOD_SLACK_NS ||
		    (old.start_ns == start_ns && old.end_ns == window.end_ns))
			shared_ns += to - from;
		joined.start_ns = old.start_ns < joined.start_ns ? old.start_ns : joined.start_ns;
		joined.end_ns = old.end_ns > joined.end_ns ? old.end_ns : joined.end_ns;
	}
	items = vector_reserve(items, &host->periods.capacity, count + 1, sizeof(*items));
	memmove(items + first + 1, items + last, (count - last) * sizeof(*items));
	items[first] = joined;
	host->periods.items = items;
	host->periods.count = count + 1 - (last - first);
	return shared_ns;
}
