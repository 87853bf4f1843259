#include "base/parse.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"

__extension__ typedef unsigned __int128 wide;

/* Kept as a fraction, because doubles would make 0.3s into 299,999,999 ns. */
struct decimal {
	uint64_t whole;
	uint64_t numerator;
	uint64_t denominator;
	bool overflowed;
};

/* Returns what follows the number, or NULL if there is none. */
static const char *read_decimal(const char *text, struct decimal *number)
{
	size_t digits = 0;

	*number = (struct decimal){ .denominator = 1 };
	for (; isdigit((unsigned char)*text); text++, digits++)
		if (__builtin_mul_overflow(number->whole, 10, &number->whole) ||
		    __builtin_add_overflow(number->whole, *text - '0', &number->whole))
			number->overflowed = true;
	if (*text == '.')
		for (text++; isdigit((unsigned char)*text); text++, digits++)
			if (number->denominator < NS_PER_S * NS_PER_S) {
				number->numerator =
					number->numerator * 10 + (uint64_t)(*text - '0');
				number->denominator *= 10;
			}
	return digits ? text : NULL;
}

static int scale(const struct decimal *number, uint64_t unit, const char *text, uint64_t *value,
		 struct error *error)
{
	wide scaled =
		(wide)number->whole * unit +
		((wide)number->numerator * unit + number->denominator / 2) / number->denominator;

	if (number->overflowed || scaled > INT64_MAX)
		return fail(error, STATUS_USAGE, "'%s' is too large", text);
	*value = (uint64_t)scaled;
	return 0;
}

int parse_time(const char *text, enum bare_number bare, uint64_t *ns, struct error *error)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "", NS_PER_S },       { "ns", 1 },
		{ "us", NS_PER_US },    { "µs", NS_PER_US },
		{ "ms", NS_PER_MS },    { "s", NS_PER_S },
		{ "m", 60 * NS_PER_S }, { "h", 3600 * NS_PER_S },
	};
	struct decimal number;
	const char *unit = read_decimal(text, &number);

	if (unit && !*unit && bare == BARE_IS_REFUSED && (number.whole || number.numerator)) {
		fail(error, STATUS_USAGE, "the time '%s' needs a unit", text);
		return error_advise(error, "Write %sus, %sms or %ss.", text, text, text);
	}
	for (size_t i = 0; unit && i < COUNT_OF(units); i++)
		if (strcmp(unit, units[i].name) == 0)
			return scale(&number, units[i].ns, text, ns, error);
	fail(error, STATUS_USAGE, "'%s' is not a time", text);
	return error_advise(error,
			    "Write a number with ns, us, ms, s, m or h, such as 500ms or 1.5s.");
}

int parse_size(const char *text, uint64_t *bytes, struct error *error)
{
	static const char prefixes[] = "KMGT";
	struct decimal number;
	const char *unit = read_decimal(text, &number);

	if (unit && (!*unit || strcasecmp(unit, "B") == 0))
		return scale(&number, 1, text, bytes, error);
	if (unit && strcmp(unit, "m") == 0) {
		fail(error, STATUS_USAGE, "'%s' is a time in minutes, not a size", text);
		return error_advise(error, "Did you mean %.*sM?", (int)(unit - text), text);
	}

	const char *prefix = unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;

	if (prefix &&
	    (!unit[1] || strcasecmp(unit + 1, "iB") == 0 || strcasecmp(unit + 1, "B") == 0))
		return scale(&number, UINT64_C(1024) << (10 * (prefix - prefixes)), text, bytes,
			     error);
	fail(error, STATUS_USAGE, "'%s' is not a size", text);
	return error_advise(error, "Write a number with B, K, M or G, such as 512B or 1.5M.");
}

int parse_integer(const char *text, uint64_t least, uint64_t most, uint64_t *value,
		  struct error *error)
{
	struct decimal number;
	const char *rest = read_decimal(text, &number);

	if (!rest || *rest || strchr(text, '.'))
		return fail(error, STATUS_USAGE, "'%s' is not a whole number", text);
	if (number.overflowed || number.whole < least || number.whole > most)
		return fail(error, STATUS_USAGE, "'%s' is not between %" PRIu64 " and %" PRIu64,
			    text, least, most);
	*value = number.whole;
	return 0;
}

int parse_real(const char *text, double *value, struct error *error)
{
	struct decimal number;
	const char *rest = read_decimal(text, &number);

	if (!rest || *rest || number.overflowed)
		return fail(error, STATUS_USAGE, "'%s' is not a number", text);
	*value = strtod(text, NULL);
	return 0;
}

int parse_list(const char *text, struct strings *words, struct error *error)
{
	static const char separators[] = ", \t\r\n";
	size_t before = words->count;

	for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
		size_t length = strcspn(text, separators);

		VECTOR_ADD(*words, xstrndup(text, length));
		text += length;
	}
	return words->count > before ? 0 : fail(error, STATUS_USAGE, "the list is empty");
}
