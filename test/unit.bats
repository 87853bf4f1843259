#!/usr/bin/env bats
# bats file_tags=host

load helpers

@test "unit: every file in test/unit passes under ASan and UBSan" {
	for file in "$BATS_TEST_DIRNAME"/unit/*.c; do
		[[ $file == */main.c ]] || unit "${file##*/}"
	done
}
