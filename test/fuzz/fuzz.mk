# make fuzz runs libFuzzer on the reader of saved reports (fuzz-reports), and on those of ELF files
# and perf maps (fuzz-code). It needs clang's runtime (libclang-rt-dev).

.PHONY: fuzz fuzz-reports fuzz-code
fuzz: fuzz-reports fuzz-code

FUZZ_SECONDS ?= 300
FUZZ_FLAGS := -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all

$(BUILD)/fuzzed/%.o: %.c | $(GENERATED_HEADERS) tools
	$(call begin,CC,$< (fuzzed))
	$(CLANG) $(INCLUDES) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MD -MP -c $< -o $@

# The code that measures is linked as it is, since no input reaches it.
FUZZED := $(wildcard $(foreach part,base format html report saved,lib/$(part)/*.c))

$(BUILD)/test/fuzz-reader: $(patsubst %.c,$(BUILD)/fuzzed/%.o,test/fuzz/reader.c $(FUZZED)) \
		$(call objects,$(filter-out $(FUZZED),$(CORE_SOURCES)))
	$(call begin,LINK,$@)
	$(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer $^ $(LIBS) -o $@

# A seed is a byte of options, a sample, and the sample again from another host.
fuzz-reports: $(BUILD)/test/fuzz-reader
	@mkdir -p $(BUILD)/corpus
	@for sample in test/samples/*/*.json; do for options in 1 5 M N; do \
		{ printf $$options; cat $$sample; sed 's/^/other: /' $$sample; } \
			>$(BUILD)/corpus/$$options-$${sample##*/}; done; done
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=$(BUILD)/ $(BUILD)/corpus

FUZZED_CODE := $(wildcard lib/base/*.c) $(patsubst %,lib/symbols/%.c,demangle dwarf_expression \
	eh_frame elf_code elf_file elf_symbols go_symbols perf_map python registers symbol_table unwind)

$(BUILD)/test/fuzz-code: $(patsubst %.c,$(BUILD)/fuzzed/%.o,test/fuzz/code.c $(FUZZED_CODE))
	$(call begin,LINK,$@)
	$(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer $^ $(LIBS) -o $@

fuzz-code: $(BUILD)/test/fuzz-code
	@mkdir -p $(BUILD)/code-corpus
	test/fuzz/code-seeds.sh $(BUILD)/code-corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=$(BUILD)/ $(BUILD)/code-corpus
