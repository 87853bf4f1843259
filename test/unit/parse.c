#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/units.h"
#include "report/condition.h"
#include "system/process.h"
#include "unit.h"

static struct error error;

static uint64_t time_of(const char *text)
{
	uint64_t ns = 0;

	ck_assert_msg(parse_time(text, BARE_IS_SECONDS, &ns, &error) == 0, "%s", text);
	return ns;
}

static uint64_t size_of(const char *text)
{
	uint64_t bytes = 0;

	ck_assert_msg(parse_size(text, &bytes, &error) == 0, "%s", text);
	return bytes;
}

TEST(times_are_exact_in_every_unit)
{
	for (int round = 0; round < 20000; round++) {
		uint64_t ns = random_u64() >> (1 + random_below(63));
		char text[64];

		snprintf(text, sizeof(text), "%" PRIu64 ".%09" PRIu64, ns / NS_PER_S,
			 ns % NS_PER_S);
		ck_assert_uint_eq(time_of(text), ns);
		snprintf(text, sizeof(text), "%" PRIu64 ".%06" PRIu64 "ms", ns / NS_PER_MS,
			 ns % NS_PER_MS);
		ck_assert_uint_eq(time_of(text), ns);
		snprintf(text, sizeof(text), "%" PRIu64 "ns", ns);
		ck_assert_uint_eq(time_of(text), ns);
	}
	ck_assert_uint_eq(time_of("1.5m"), 90 * NS_PER_S);
	ck_assert_uint_eq(time_of(".25h"), 900 * NS_PER_S);
	ck_assert_uint_eq(time_of("7us"), 7000);
}

TEST(what_text_shows_can_be_typed_back)
{
	for (int round = 0; round < 20000; round++) {
		uint64_t value = random_u64() >> (16 + random_below(48));
		uint64_t ns = time_of(show_ns(value).text), bytes = size_of(show_bytes(value).text);

		ck_assert_uint_le(ns > value ? ns - value : value - ns, value / 200 + 1);
		ck_assert_uint_le(bytes > value ? bytes - value : value - bytes, value / 200 + 1);
		ck_assert_uint_le(strlen(show_ns(value).text), 6);
	}
}

TEST(sizes_are_powers_of_1024)
{
	ck_assert_uint_eq(size_of("512B"), 512);
	ck_assert_uint_eq(size_of("4K"), 4096);
	ck_assert_uint_eq(size_of("1.5MiB"), 3 << 19);
	ck_assert_uint_eq(size_of("2G"), UINT64_C(2) << 30);
}

TEST(bad_values_are_usage_errors)
{
	static const char *const neither[] = { "",
					       ".",
					       "-1",
					       "1e3",
					       "1 s",
					       "0x10",
					       "nan",
					       "1..2",
					       "5x",
					       "1,5",
					       "99999999999999999999",
					       "9999999999h",
					       "99999999999G" };
	uint64_t value;

	for (size_t i = 0; i < COUNT_OF(neither); i++) {
		ck_assert_msg(parse_time(neither[i], BARE_IS_SECONDS, &value, &error), "%s",
			      neither[i]);
		ck_assert_msg(parse_size(neither[i], &value, &error), "%s", neither[i]);
		ck_assert_msg(parse_integer(neither[i], 0, 100, &value, &error), "%s", neither[i]);
		ck_assert_int_eq(error.status, STATUS_USAGE);
	}
	ck_assert(parse_size("5m", &value, &error) &&
		  parse_time("5M", BARE_IS_SECONDS, &value, &error));
	ck_assert(parse_time("5", BARE_IS_REFUSED, &value, &error));
	ck_assert(!parse_time("0", BARE_IS_REFUSED, &value, &error) && value == 0);
}

TEST(lists_split_at_commas_and_white_space)
{
	struct strings words = { 0 };

	ck_assert(!parse_list(" 1,2\n3\r\n,\t4 ", &words, &error) && words.count == 4);
	ck_assert_str_eq(words.items[3], "4");
	ck_assert(parse_list(" ,\n", &words, &error));
	strings_free(&words);
}

TEST(no_input_upsets_a_parser)
{
	static const char alphabet[] = "0123456789..nusmhKMGiB<>=! ()p_countmax";
	static const struct column own[COL_OWN + 3] = {
		[COL_OWN] = { .name = "count", .role = ROLE_SUM, .unit = UNIT_COUNT },
		{ .name = "s_ns", .role = ROLE_DIST, .unit = UNIT_NS },
	};
	struct layout *layout = layout_standard(own, IN_ROWS, 0);

	for (int round = 0; round < 100000; round++) {
		size_t length = random_below(24);
		char *text = xcalloc(length + 1, 1);
		struct thread_stat stat;
		struct condition limit;
		uint64_t value;

		for (size_t i = 0; i < length; i++)
			text[i] = alphabet[random_below(sizeof(alphabet) - 1)];
		if (parse_time(text, BARE_IS_SECONDS, &value, &error) == 0)
			ck_assert_uint_le(value, INT64_MAX);
		if (parse_size(text, &value, &error) == 0)
			ck_assert_uint_le(value, INT64_MAX);
		if (condition_parse(layout, text, &limit, &error) == 0)
			ck_assert_int_ge(limit.field.column, COL_OWN);
		ck_assert_int_eq(thread_stat_parse(text, &stat), -1);
		free(text);
	}
	layout_free(layout);
}
