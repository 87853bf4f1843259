#include <stdlib.h>
#include <string.h>

#include "cmd/kmalloc/allocator.h"
#include "unit.h"

static const char listing[] = "0000000000000000 A fixed_percpu_data\n"
			      "ffffffff81000000 T _stext\n"
			      "ffffffff81000000 T first\n"
			      "ffffffff810000f0 T __pfx_second\n"
			      "ffffffff81000100 t second.isra.0\n"
			      "ffffffff81004000 T __kmalloc\n"
			      "ffffffff81004100 t kmalloc_reserve\n"
			      "ffffffff81004200 T _etext\n"
			      "ffffffff82000000 D some_data\n"
			      "ffffffffc0002000 t last_of_a\t[a]\n"
			      "ffffffffc0000000 t first_of_a\t[a]\n"
			      "ffffffffc0100000 t only_of_b\t[b]\n"
			      "ffffffffc0100080 d data_of_b\t[b]\n";

static struct kernel_symbols parse(const char *text, size_t size)
{
	struct kernel_symbols symbols = { 0 };
	FILE *in = fmemopen((void *)text, size, "r");

	kernel_symbols_parse(&symbols, in);
	fclose(in);
	return symbols;
}

TEST(an_address_has_its_function_or_none)
{
	struct kernel_symbols symbols = parse(listing, strlen(listing));
	static const struct {
		uint64_t address;
		const char *name;
	} cases[] = {
		{ 0xffffffff80ffffff, NULL },        { 0xffffffff81000000, "first" },
		{ 0xffffffff81000100, "second" },    { 0xffffffff81003fff, "second" },
		{ 0xffffffff81004200, NULL },        { 0xffffffffc0001fff, "first_of_a" },
		{ 0xffffffffc0002010, "last_of_a" }, { 0xffffffffc0080000, NULL },
		{ 0xffffffffc010007f, "only_of_b" }, { 0xffffffffc0100080, NULL },
	};

	ck_assert_ptr_null(symbols.why_none);
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		ck_assert_pstr_eq(kernel_function_at(&symbols, cases[i].address), cases[i].name);
	kernel_symbols_free(&symbols);
}

TEST(a_return_address_belongs_to_the_call_before_it)
{
	struct kernel_symbols symbols = parse(listing, strlen(listing));
	const __u64 frames[] = { 0xffffffff81000100, 0xffffffffc0080000, 0xffffffff81000101 };
	char *text = kernel_frames_text(&symbols, frames, COUNT_OF(frames), true);

	ck_assert_str_eq(text, "...;second;0xffffffffc0080000;first");
	free(text);
	kernel_symbols_free(&symbols);
}

TEST(an_allocator_is_not_confused_with_a_longer_name)
{
	struct kernel_symbols symbols = parse(listing, strlen(listing));
	struct allocator_table table = { 0 };

	ck_assert(allocator_list_ranges(&table, &symbols));
	ck_assert_uint_eq(table.range_count, 1);
	ck_assert_uint_eq(table.ranges[0].start, 0xffffffff81004000);
	ck_assert_uint_eq(table.ranges[0].size, 0x100);
	kernel_symbols_free(&symbols);
}

TEST(addresses_of_zero_are_hidden_ones)
{
	static const char hidden[] = "0000000000000000 T _stext\n0000000000000000 T first\n";
	struct kernel_symbols symbols = parse(hidden, strlen(hidden));

	ck_assert_ptr_nonnull(strstr(symbols.why_none, "hidden"));
	ck_assert_ptr_null(kernel_function_at(&symbols, 1));
	kernel_symbols_free(&symbols);
}

TEST(a_damaged_listing_gives_functions_that_do_not_overlap)
{
	for (int round = 0; round < 5000; round++) {
		char text[sizeof(listing)];

		memcpy(text, listing, sizeof(text));
		for (int i = 0; i < 8; i++)
			text[random_below(sizeof(text))] = "\0\n\t .0fT"[random_below(8)];

		struct kernel_symbols symbols = parse(text, 1 + random_below(sizeof(text)));
		const struct kernel_symbol *all = symbols.functions.items;

		for (size_t i = 0; i < symbols.functions.count; i++) {
			ck_assert(kernel_function_at(&symbols, all[i].start) ==
				  kernel_symbol_name(&symbols, &all[i]));
			ck_assert(!i || all[i].start - all[i - 1].start >= all[i - 1].size);
		}
		kernel_symbols_free(&symbols);
	}
}
