/* unit [FILE]: runs the tests of one source file, or of all. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "unit.h"

static const TTest *tests[512];
static size_t test_count;
static uint64_t random_state = 1;

void unit_register(const TTest *test)
{
	tests[test_count++] = test;
}

uint64_t random_u64(void)
{
	uint64_t bits = random_state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

int main(int argc, char **argv)
{
	Suite *suite = suite_create("unit");
	TCase *all = tcase_create("all");
	const char *seed = getenv("SEED");

	if (seed)
		random_state = strtoull(seed, NULL, 0);
	tcase_set_timeout(all, 120);
	for (size_t i = 0; i < test_count; i++)
		if (argc < 2 || strcmp(basename(tests[i]->file), argv[1]) == 0)
			tcase_add_test(all, tests[i]);
	suite_add_tcase(suite, all);

	SRunner *runner = srunner_create(suite);

	srunner_run_all(runner, CK_NORMAL);

	int failed = srunner_ntests_failed(runner) || !srunner_ntests_run(runner);

	srunner_free(runner);
	return failed;
}
