#include "base/units.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

static struct word three_digits(double value, const char *unit, bool trim)
{
	struct word word;
	int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
	int length = snprintf(word.text, sizeof(word.text), "%.*f", decimals, value);

	if (trim && decimals) {
		while (word.text[length - 1] == '0')
			length--;
		length -= word.text[length - 1] == '.';
	}
	snprintf(word.text + length, sizeof(word.text) - (size_t)length, "%s", unit);
	return word;
}

static struct word scaled_ns(uint64_t ns, bool trim)
{
	double value = (double)ns;

	if (ns < 1000)
		return three_digits(value, ns ? "ns" : "", true);
	if (value < 999.5e3)
		return three_digits(value / 1e3, "us", trim);
	if (value < 999.5e6)
		return three_digits(value / 1e6, "ms", trim);
	if (value < 9999.5e9)
		return three_digits(value / 1e9, "s", trim);
	return three_digits(value / 3600e9, "h", trim);
}

struct word show_ns(uint64_t ns)
{
	return scaled_ns(ns, false);
}

struct word show_round_ns(uint64_t ns)
{
	return scaled_ns(ns, true);
}

struct word show_bytes(uint64_t bytes)
{
	static const char *const units[] = { "B", "K", "M", "G", "T", "P", "E" };
	size_t power = 0;

	while (power + 1 < COUNT_OF(units) && bytes >> (10 * (power + 1)))
		power++;

	uint64_t scale = UINT64_C(1) << (10 * power);

	return three_digits((double)bytes / (double)scale, units[power], bytes % scale == 0);
}

struct word show_count(uint64_t count)
{
	struct word word;

	snprintf(word.text, sizeof(word.text), "%" PRIu64, count);
	return word;
}

struct word show_real(double value)
{
	struct word word;

	if (value >= 0 && value < 1e15)
		return three_digits(value, "", true);
	snprintf(word.text, sizeof(word.text), "%.3g", value);
	return word;
}

struct word show_timestamp(uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	struct word word;
	struct tm parts;
	size_t length = strftime(word.text, sizeof(word.text), "%FT%T", gmtime_r(&seconds, &parts));

	snprintf(word.text + length, sizeof(word.text) - length, ".%03" PRIu64 "Z",
		 unix_ns % NS_PER_S / NS_PER_MS);
	return word;
}

struct word show_time_of_day(uint64_t unix_ns, int decimals)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	struct word word;
	struct tm parts;
	size_t length = strftime(word.text, sizeof(word.text), "%T", localtime_r(&seconds, &parts));

	snprintf(word.text + length, sizeof(word.text) - length, ".%09" PRIu64, unix_ns % NS_PER_S);
	word.text[length + (decimals ? 1 + (size_t)decimals : 0)] = '\0';
	return word;
}

struct word show_errno(unsigned int number)
{
	/* The kernel's own, which tracers see and programs are not meant to. */
	static const char *const internal[] = {
		"ERESTARTSYS", "ERESTARTNOINTR",        "ERESTARTNOHAND",
		"ENOIOCTLCMD", "ERESTART_RESTARTBLOCK", [12] = "ENOTSUPP",
	};
	const unsigned int first_internal = 512;
	const char *name = number - first_internal < COUNT_OF(internal)
				   ? internal[number - first_internal]
				   : strerrorname_np((int)number);
	struct word word;

	if (name)
		snprintf(word.text, sizeof(word.text), "%s", name);
	else
		snprintf(word.text, sizeof(word.text), "errno_%u", number);
	return word;
}
