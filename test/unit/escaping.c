/* Random names go through each format, and an independent reading must give them back. */
#include <jansson.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/text.h"
#include "format/format.h"
#include "unit.h"

#define ROUNDS 3000

static char *random_name(void)
{
	static const char *const pieces[] = { "a",
					      "Z9",
					      " ",
					      "\"",
					      "\\",
					      ",",
					      "\n",
					      "\r",
					      "\t",
					      "\033[2J",
					      "=",
					      "+",
					      "-",
					      "@",
					      "{",
					      "}",
					      "'",
					      "\x7f",
					      "\xff",
					      "\xc3",
					      "\xc3\xa9",
					      "\xc2\x9b",
					      "\xed\xa0\x80",
					      "\xc0\xaf",
					      "\xe5\x90\x8d",
					      "\xf0\x9f\x98\x80",
					      "\xf4\x90\x80\x80" };
	char *name;
	size_t size;
	FILE *out = memory_stream(&name, &size);

	for (uint64_t left = 1 + random_below(random_below(4) ? 6 : 60); left; left--)
		if (random_below(8))
			fputs(pieces[random_below(COUNT_OF(pieces))], out);
		else
			fputc(1 + (int)random_below(255), out);
	memory_stream_close(out);
	return name;
}

static char *render(enum format format, const char *name)
{
	static const struct column own[COL_OWN + 2] = {
		[COL_OWN] = { .name = "count",
			      .header = "COUNT",
			      .help = "",
			      .role = ROLE_SUM,
			      .unit = UNIT_COUNT },
	};
	struct layout *layout = layout_standard(own, IN_ROWS, BY_COMM);
	struct report report = { .command = "test", .target = "", .style.title = "Test" };
	struct row *row = row_new(layout);
	char *bytes;
	size_t size;
	struct printer printer = { .out = memory_stream(&bytes, &size),
				   .width = TEXT_COLUMNS,
				   .table = "rows",
				   .top = 1 };

	report_add_table(&report, layout);
	row_set_text(row, COL_COMM, name);
	row_set(row, COL_OWN, 4242);
	report_add_row(&report, row, false);
	if (format == FORMAT_PROM)
		format_prom(&printer, &report, &report);
	else
		(format == FORMAT_TEXT  ? format_text
		 : format == FORMAT_CSV ? format_csv
					: format_json)(&printer, &report);
	memory_stream_close(printer.out);
	report_clear(&report);
	layout_free(layout);
	return bytes;
}

static void for_random_names(enum format format, void (*check)(char *output, const char *clean))
{
	for (int round = 0; round < ROUNDS; round++) {
		char *name = random_name(), *clean = text_clean(name),
		     *output = render(format, name);

		check(output, clean);
		free(output);
		free(clean);
		free(name);
	}
}

TEST(clean_text_is_valid_and_has_no_controls)
{
	ck_assert(setlocale(LC_CTYPE, "C.UTF-8"));
	for (int round = 0; round < ROUNDS; round++) {
		char *name = random_name(), *clean = text_clean(name), *again = text_clean(clean);
		wchar_t wide[2048];
		size_t length = mbstowcs(wide, clean, COUNT_OF(wide));

		ck_assert(length != (size_t)-1);
		for (size_t i = 0; i < length; i++)
			ck_assert(!iswcntrl((wint_t)wide[i]) && wide[i] <= 0x10ffff);
		ck_assert_str_eq(again, clean);
		free(again);
		free(clean);
		free(name);
	}

	char *kept = text_clean("naïve 名前\\x2d");

	ck_assert_str_eq(kept, "naïve 名前\\x2d");
	free(kept);
}

static void check_json(char *output, const char *clean)
{
	json_t *report = json_loads(output, 0, NULL);
	const char *name = NULL;

	ck_assert(json_unpack(report, "{s[{ss}]}", "rows", "comm", &name) == 0);
	ck_assert_str_eq(name, clean);
	ck_assert_ptr_eq(strchr(output, '\n'), output + strlen(output) - 1);
	json_decref(report);
}

TEST(json_gives_names_back)
{
	for_random_names(FORMAT_JSON, check_json);
}

static void check_csv(char *output, const char *clean)
{
	char *cell = strchr(strchr(output, '\n'), ',') + 1, *in = cell, *out = cell;
	bool quoted = *in == '"';

	for (in += quoted; quoted ? in[0] != '"' || in[1] == '"' : *in != ','; in++) {
		ck_assert(*in && (quoted || *in != '"'));
		in += *in == '"';
		*out++ = *in;
	}
	ck_assert_str_eq(in + quoted, ",4242,,0\r\n");
	*out = '\0';

	const char *first = clean + strspn(clean, " ");
	bool formula = *first && strchr("=+-@", *first);

	ck_assert(!formula || *cell == '\'');
	ck_assert_str_eq(cell + formula, clean);
}

TEST(csv_gives_names_back_and_no_formulas)
{
	for_random_names(FORMAT_CSV, check_csv);
}

static void check_prom(char *output, const char *clean)
{
	static const char lead[] = "\nrztool_test_count_total{comm=\"";
	char *label = strstr(output, lead) + strlen(lead), *in = label, *out = label;

	for (; *in != '"'; in++) {
		ck_assert(*in != '\n' && (*in != '\\' || strchr("\\\"", in[1])));
		in += *in == '\\';
		*out++ = *in;
	}
	ck_assert(text_starts_with(in, "\"} 4242\n"));
	*out = '\0';
	ck_assert_str_eq(label, clean);
}

TEST(prometheus_gives_names_back)
{
	for_random_names(FORMAT_PROM, check_prom);
}

static void check_text(char *output, const char *clean)
{
	int rows = 0;

	(void)clean;
	for (char *line; (line = strsep(&output, "\n"));) {
		ck_assert_uint_le(text_width(line), TEXT_COLUMNS);

		char *second = strchr(line, ' ');

		rows += second && strcmp(second + strspn(second, " "), "4242") == 0;
	}
	ck_assert_int_eq(rows, 1);
}

TEST(text_keeps_a_name_in_one_field_within_80_columns)
{
	for_random_names(FORMAT_TEXT, check_text);
}
