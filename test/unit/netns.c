#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "system/netns.h"
#include "unit.h"

static const char snmp[] = "Ip: Forwarding OutSegs\nIp: 2 5\n"
			   "Tcp: MaxConn InSegs OutSegs RetransSegs InErrs\n"
			   "Tcp: -1 9 5000000000 42 0\n";

TEST(snmp_columns_are_found_by_name)
{
	uint64_t segments, resent;

	ck_assert(snmp_parse_tcp_segments(snmp, &segments, &resent));
	ck_assert_uint_eq(segments, 5000000042);
	ck_assert_uint_eq(resent, 42);
	ck_assert(snmp_parse_tcp_segments("\nTcp: RetransSegs New OutSegs\nTcp: 1 7 20\n",
					  &segments, &resent));
	ck_assert_uint_eq(segments, 21);
	ck_assert(!snmp_parse_tcp_segments("\nTcp: OutSegs\nTcp: 1\n", &segments, &resent));
	ck_assert(!snmp_parse_tcp_segments("\nTcp: OutSegs RetransSegs\nTcp: 1\n", &segments,
					   &resent));
	ck_assert(!snmp_parse_tcp_segments("\nTcp: OutSegs RetransSegs\nTcp: 1 x\n", &segments,
					   &resent));
}

TEST(snmp_that_is_cut_short_gives_no_number)
{
	for (size_t length = 0; length < strlen(snmp); length++) {
		char *cut = xstrndup(snmp, length);
		uint64_t segments, resent;

		ck_assert(!snmp_parse_tcp_segments(cut, &segments, &resent));
		free(cut);
	}
}

TEST(snmp_that_is_damaged_is_read_within_its_bounds)
{
	size_t refused = 0;

	for (int round = 0; round < 20000; round++) {
		char *text = xstrdup(snmp);
		uint64_t segments, resent;

		for (int i = 0; i < 3; i++)
			text[random_below(strlen(snmp))] = " \n:T7-"[random_below(7)];
		refused += !snmp_parse_tcp_segments(text, &segments, &resent);
		free(text);
	}
	ck_assert_uint_gt(refused, 0);
}
