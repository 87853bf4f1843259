/* Numbers as people read them. Each is one word, so that awk can cut a table. */
#pragma once

#include <stdint.h>

/* Returned by value, so `printf("%s", show_ns(x).text)` needs no buffer. */
struct word {
	char text[40];
};

struct word show_ns(uint64_t ns);       /* three digits: 950ns, 20.0ms, 1.60s */
struct word show_round_ns(uint64_t ns); /* the same without trailing zeros: 20ms */
struct word show_bytes(uint64_t bytes); /* 512B, 4K, 1.50M */
struct word show_count(uint64_t count);
struct word show_real(double value);
struct word show_timestamp(uint64_t unix_ns);                 /* 2026-12-25T03:52:23.120Z */
struct word show_time_of_day(uint64_t unix_ns, int decimals); /* local: 03:52:23.120 */
struct word show_errno(unsigned int number);                  /* ENOENT, or errno_999 */
