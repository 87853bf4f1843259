/*
 * The columns of one table of saved reports. Which of them a run had is known only from its rows,
 * so a schema starts with all that the command has, and is narrowed once everything is read.
 */
#pragma once

#include <assert.h>

#include "probe/command.h"

/*
 * These follow the command's own, in every table and list. JSON has the stamps as ages, counted
 * back from the end of the report; fold_begin() and fold_mark() convert them.
 */
enum added_column {
	ADDED_HOST,
	ADDED_STAMP,  /* when the latest report in the row ended */
	ADDED_NAMED,  /* the same for the report that gave its labels */
	ADDED_WEIGHT, /* the time that its means cover */
	ADDED_LEVELS, /* of a row that joins hosts: each one's part of the levels */
	ADDED_PARTS,  /* how many saved rows it holds */
	ADDED_COLUMNS,
};

static inline int added_column(const struct layout *layout, enum added_column column)
{
	assert(layout->count >= ADDED_COLUMNS);
	return layout->count - ADDED_COLUMNS + (int)column;
}

struct schema {
	struct layout *layout;
	unsigned int table; /* one of IN_*, or 0 for that of a shape */
	/* Columns, as bits. */
	column_set present; /* a member of some row */
	column_set absent;  /* no member of some row */
	column_set valued;  /* not null in some row */
	column_set nulled;  /* null in some row */
	column_set filled;  /* computed for some row, whose release did not write it */
};

struct schema schema_standard(const struct command *command, unsigned int table);
struct schema schema_of_shape(const struct shape *shape);

/* The keys and labels that rows have with these keys of --by, as JSON has them. */
column_set schema_key_columns(const struct schema *schema, unsigned int by);

/* The bits of --by that rows with these members can be grouped by. */
unsigned int schema_possible_by(const struct schema *schema, column_set members);

/* The fewest of those bits that give the same columns. */
unsigned int schema_least_by(const struct schema *schema, unsigned int by);

/* Keeps what a run with these keys would show, and sets whether lists name their hosts. */
void schema_narrow(struct schema *schema, unsigned int by, bool with_host, bool has_many_hosts);

/* Lets rows have ADDED_LEVELS. Its items number their columns as the rows do. */
void schema_add_levels(struct schema *schema, column_set levels);

/* Has JSON write the added columns that a later merge needs, where they are set. */
void layout_show_marks(struct layout *layout);
void layout_hide(struct layout *layout, column_set columns);

/* Whether its items are processes, which mean nothing without their host. */
bool layout_has_pids(const struct layout *layout);
