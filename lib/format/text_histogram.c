#include <inttypes.h>
#include <string.h>

#include "format/text.h"
#include "bpf/abi/grid.h"

#define POWERS (GRID_TOP_BIT + 2) /* zero, each power of two, and the open end */
#define BAR_COLUMNS 44
#define LONGEST_GAP 3

static uint64_t power_low(int power)
{
	return power > 0 ? UINT64_C(1) << (power - 1) : 0;
}

static void print_bar(const struct printer *printer, uint64_t count, uint64_t tallest)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	int length = (int)((double)count / (double)tallest * BAR_COLUMNS * 8);

	fputs("  ", printer->out);
	/* One event in the tail may be the whole incident, so it always shows. */
	if (!length)
		length = 1;
	for (int i = 0; i < length / 8; i++)
		fputs(printer->unicode ? "█" : "#", printer->out);
	if (printer->unicode)
		fputs(eighths[length % 8], printer->out);
	else if (length < 8)
		fputc('.', printer->out);
}

void text_histogram(const struct printer *printer, const struct hist *hist, enum unit unit)
{
	uint64_t counts[POWERS] = { 0 }, tallest = 0;
	int first = POWERS, last = -1;

	for (size_t i = 0; i < hist->buckets.count; i++) {
		uint64_t low = grid_low(hist->buckets.items[i].index);
		int power = low ? 64 - __builtin_clzll(low) : 0;

		counts[power] += hist->buckets.items[i].count;
		tallest = counts[power] > tallest ? counts[power] : tallest;
		first = power < first ? power : first;
		last = power;
	}

	int digits = (int)strlen(show_count(tallest).text);

	digits = digits < 5 ? 5 : digits;
	print_heading(printer, "%7s %7s  %*s", "FROM", "BELOW", digits, "COUNT");
	for (int power = first; power <= last; power++) {
		int end = power;

		/* A long run of empty powers takes one line. */
		while (!counts[power] && end < last && !counts[end + 1])
			end++;
		if (end - power < LONGEST_GAP)
			end = power;
		fprintf(printer->out, "%7s %7s  %*" PRIu64,
			show_number(power_low(power), unit).text,
			end + 1 < POWERS ? show_number(power_low(end + 1), unit).text : "inf",
			digits, counts[power]);
		if (counts[power])
			print_bar(printer, counts[power], tallest);
		fputc('\n', printer->out);
		power = end;
	}
}
