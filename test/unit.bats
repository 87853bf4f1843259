#!/usr/bin/env bats
# One test for each file in unit/, which is built with ASan and UBSan.

load helpers

@test "unit: histograms" { unit hist.c; }
@test "unit: value parsers" { unit parse.c; }
@test "unit: escaping in every format" { unit escaping.c; }
@test "unit: tables" { unit table.c; }
@test "unit: thread time" { unit thread_time.c; }
