#include "base/index.h"
#include "unit.h"

TEST(pairs_of_small_numbers_have_different_hashes)
{
	struct index seen = { 0 };

	for (uint64_t first = 0; first < 200; first++)
		for (uint64_t second = 0; second < 200; second++) {
			uint64_t key = hash_word(first, second);

			ck_assert_ptr_null(index_get(&seen, key));
			index_put(&seen, key, &seen);
		}
	index_free(&seen, NULL);
}
