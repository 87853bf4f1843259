/* Parsers for the kernel's files of counters. They trust no byte, and allocate nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MOST_PICKS 32
#define DEVICE_NAME_SIZE 40

enum syntax {
	SYNTAX_NAMED,    /* "name 1 2" or "Name: 1 kB" */
	SYNTAX_STAT,     /* the same, where "cpu" is the machine and "cpuN" a device */
	SYNTAX_PRESSURE, /* "some avg10=0.00 total=1" */
	SYNTAX_DISKS,    /* "8 0 sda 1 2" */
	SYNTAX_LINKS,    /* "eth0: 1 2", below two lines of headings */
	SYNTAX_HEADED,   /* "Tcp: A B" above "Tcp: 1 2"; a key is "Tcp:A" */
	SYNTAX_TASK,     /* "1 (name) S 1 2" */
	SYNTAX_NUMBERS,  /* "1 2" */
};

#define AT(column) (1U << (column))

/* One wanted value. */
struct pick {
	const char *key;  /* the line; NULL for those of devices, or the only one */
	uint32_t columns; /* as bits, from the line's first number; they are added up */
};

struct record {
	char device[DEVICE_NAME_SIZE]; /* empty for what belongs to no device */
	uint32_t present;              /* as bits, by pick */
	uint64_t values[MOST_PICKS];
};

struct parser {
	enum syntax syntax;
	struct pick picks[MOST_PICKS];
	size_t pick_count;
	void (*on_device)(void *context, const struct record *record);
	void *context;
};

/*
 * Hands over each device, and leaves the rest in `whole`. A value that is missing or malformed is
 * not present. Returns false if the text was cut short or a device's line made no sense.
 */
bool procfs_parse(const struct parser *parser, const char *text, size_t size, struct record *whole);
