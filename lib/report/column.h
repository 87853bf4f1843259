/*
 * One descriptor per column gives the text header, the JSON key, the CSV column, the Prometheus
 * name and the entry in the man page.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/memory.h"
#include "base/units.h"
#include "report/hist.h"

struct row;

/* What a column does when two rows merge. */
enum role {
	ROLE_KEY,   /* rows merge when all their keys are equal */
	ROLE_LABEL, /* describes the key; the later one wins */
	ROLE_SUM,
	ROLE_GAUGE, /* adds up across rows, but not across time */
	ROLE_DIST,
	ROLE_LIST, /* a table of its own */
	ROLE_MAP,  /* a table of one key, written as a JSON object */
};

/*
 * What a gauge does when reports merge, in `rztool report` and in -f html with -i.
 *
 * The items of a list merge by their keys. A list that must stay as it was seen, such as the hops
 * of a chain, takes GAUGE_MAX: the one whose first sum is largest stands. That is the default for a
 * list without keys and for an object. An object that belongs to the list before it takes
 * GAUGE_WITH_MAX.
 */
enum gauge_rule {
	GAUGE_USUAL,  /* a real is a rate, and anything else the latest */
	GAUGE_RATE,   /* averaged over time, as 0 where its row is absent; hosts and rows add up */
	GAUGE_LATEST, /* from each host's latest report; hosts and rows add up */
	GAUGE_MEAN,   /* a real, averaged over the reports that have it, by their length */
	GAUGE_MAX,
	GAUGE_WITH_MAX, /* comes from where the column before it had its maximum */
	GAUGE_DERIVED,  /* computed again from other columns; null if it was in any part */
	GAUGE_NONE,     /* null once two rows have merged, unless `derive` sets it again */
};

enum unit {
	UNIT_TEXT,
	UNIT_ID, /* a number that names something: a pid, a port */
	UNIT_BOOL,
	UNIT_COUNT,
	UNIT_NS,
	UNIT_BYTES,
	UNIT_TIME,    /* wall clock, in ns since 1970 */
	UNIT_PERCENT, /* this and the next are doubles */
	UNIT_REAL,
};

/* The standard tables that carry a column. */
enum {
	IN_ROWS = 1 << 0,
	IN_EVENTS = 1 << 1,
	IN_FLIGHT = 1 << 2,
	IN_ALL = IN_ROWS | IN_EVENTS | IN_FLIGHT,
};

enum {
	TEXT_ONLY = 1 << 0,    /* a shorter spelling of other columns */
	ONLY_IF_SET = 1 << 1,  /* JSON leaves it out, where it would write null */
	TEXT_DETAIL = 1 << 2,  /* text drops it first when the table is too wide */
	IS_STACK = 1 << 3,     /* "root;leaf": an array in JSON, and below the table in text */
	BUCKETS_ONLY = 1 << 4, /* a distribution whose statistics are columns of their own */
	NOT_IN_PROM = 1 << 5,
	BREAKS_TIES = 1 << 6, /* of rows that sort alike, the one with more of it comes first */
	IS_USER_STACK =
		1 << 7,        /* with IS_STACK: it leads to the row's other stack, if it has one */
	SORTS_LAST = 1 << 10,  /* rows in which it is true come after the others */
	IS_OBJECT = 1 << 12,   /* a list of one item, which JSON writes without the array */
	IS_SIGNED = 1 << 13,   /* an int64_t */
	ADDS_WEIGHT = 1 << 14, /* --sort and --fail-if add it to its item's first sum */
};

/* As a column's `by`: no key brings it into `rows`, so only the total has it. */
#define BY_TOTAL (1U << 31)

struct shape;

struct column {
	const char *name;
	const char *header; /* NULL keeps it out of text */
	const char *help;
	enum role role;
	enum unit unit;
	enum gauge_rule rule;
	unsigned int by; /* `rows` has it only with one of these keys; 0 for always */
	unsigned int in; /* 0 for IN_ALL if it is a key or label, else IN_ROWS */
	unsigned int flags;
	const char *statistics[STATISTICS]; /* of a distribution: the headers of those text shows */
	const struct shape *items;          /* of a list or map */
	/* What the number means, if that differs by row. `unit` then says how it is stored. */
	enum unit (*unit_in)(const struct row *row);
};

/* These begin a descriptor; further fields follow by name. */
#define COLUMN_(as, key, title, kind) .role = (as), .name = (key), .header = (title), .unit = (kind)
#define KEY_COLUMN(name, header, unit) COLUMN_(ROLE_KEY, name, header, unit)
#define LABEL_COLUMN(name, header, unit) COLUMN_(ROLE_LABEL, name, header, unit)
#define SUM_COLUMN(name, header, unit) COLUMN_(ROLE_SUM, name, header, unit)
#define GAUGE_COLUMN(name, header, unit) COLUMN_(ROLE_GAUGE, name, header, unit)
#define DIST_COLUMN(name, header, unit) COLUMN_(ROLE_DIST, name, header, unit)
#define LIST_COLUMN(key, shape) .role = ROLE_LIST, .name = (key), .items = (shape)
#define MAP_COLUMN(key, shape) .role = ROLE_MAP, .name = (key), .items = (shape)

/* The statistics that text usually shows of a latency. */
#define LATENCY_STATISTICS                                                                       \
	.statistics = {                                                                          \
		[STAT_SUM] = "TOTAL", [STAT_P50] = "P50", [STAT_P99] = "P99", [STAT_MAX] = "MAX" \
	}

/*
 * The columns of a nested table, or of a further table of the report. When reports merge, so do the
 * rows of a further table that have equal keys. Without keys, or with a time among them, they all
 * stay apart. Rows with a pid or a latest value stay apart by host.
 */
struct shape {
	const char *name;
	const char *title; /* NULL leaves a further table to the command's print_body */
	const char *help;
	const struct column *columns; /* ends with an entry without a name */
	const char *sort;             /* the column to sort by; NULL keeps the order of adding */
	/* Of a list: says what an item is, for text. The caller frees the result. */
	char *(*describe)(const struct row *item);
	void (*list_keys)(struct strings *keys); /* of a map: all that it can have */
	/* Of a further table: computes again what follows from other columns of a merged row. */
	void (*derive)(struct row *row);
	/*
	 * Of a table of findings: a text that is the same for one incident in every interval and on
	 * every host. The caller frees it. saved/incidents.h merges by it.
	 */
	char *(*identify)(const struct row *finding);
};

/* Columns that the standard tables of every command may have. A command's own follow. */
enum {
	COL_TIME,
	COL_PID,
	COL_TID,
	COL_COMM,
	COL_STARTED,
	COL_CGROUP,
	COL_SYSTEMD_UNIT,
	COL_POD_NAMESPACE,
	COL_POD,
	COL_CONTAINER,
	COL_CONTAINER_ID,
	COL_CPU,
	COL_AGE, /* from here on, they are written after the keys of the command */
	COL_FINISHED,
	COL_IDLE,
	COL_OTHER,
	COL_OWN,
};

extern const struct column shared_columns[COL_OWN];

#define MAX_COLUMNS 128

/* A bit for each column. */
typedef unsigned __int128 column_set;

/* The columns of one table in one run. */
struct layout {
	const char *name;
	const char *title;
	const struct shape *shape; /* NULL for the standard tables */
	struct column *columns;    /* by the numbers that the command uses */
	struct layout **items;
	int count;
	int shown[MAX_COLUMNS]; /* those that are written, in order */
	int shown_count;
	bool is_shown[MAX_COLUMNS];
	int other_column; /* marks the row for what did not fit, or -1 */
};

struct layout *layout_of_shape(const struct shape *shape);

/* `own` is indexed from COL_OWN, `table` is one of IN_*, and `by` has the keys in use. */
struct layout *layout_standard(const struct column *own, unsigned int table, unsigned int by);
void layout_free(struct layout *layout);

/* Has the column written, after those that already are. */
void layout_show(struct layout *layout, int column);

/* The number of a shown column, or -1. */
int layout_find(const struct layout *layout, const char *name);
int layout_first(const struct layout *layout, enum role role);

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Takes the header from those of these columns that the layout shows. */
void layout_keep_from_text(struct layout *layout, const char *const *names);

/* The column's `rule`, with GAUGE_USUAL resolved. */
enum gauge_rule column_rule(const struct column *column);

/* Whether it is a list whose items never merge with those of another. */
bool column_is_whole_list(const struct column *column);

/* There is no bit for -1. */
static inline column_set bit_of(int column)
{
	return column < 0 ? 0 : (column_set)1 << column;
}

struct word show_number(uint64_t number, enum unit unit);

/* The same in the column's unit, with a sign if it has one. */
struct word show_in_column(uint64_t number, const struct column *column);

static inline bool column_is_nested(const struct column *column)
{
	return column->role == ROLE_LIST || column->role == ROLE_MAP;
}

static inline bool column_names_row(const struct column *column)
{
	return column->role == ROLE_KEY || column->role == ROLE_LABEL;
}

static inline bool unit_is_real(enum unit unit)
{
	return unit == UNIT_PERCENT || unit == UNIT_REAL;
}
