/* Unit tests, on Check. A file registers its tests by defining them with TEST(name). */
#pragma once

#include <check.h>
#include <stdint.h>

void unit_register(const TTest *test);

/* Seeded, so that a failure repeats. The environment variable SEED chooses another sequence. */
uint64_t random_u64(void);

static inline uint64_t random_below(uint64_t limit)
{
	return random_u64() % limit;
}

#define TEST(name)                                                     \
	static void name##_body(void);                                 \
	START_TEST(name)                                               \
	{                                                              \
		name##_body();                                         \
	}                                                              \
	END_TEST                                                       \
	__attribute__((constructor)) static void name##_register(void) \
	{                                                              \
		unit_register(name);                                   \
	}                                                              \
	static void name##_body(void)
