# Tests, linters and the benchmark. The top Makefile includes this.

.PHONY: test test-programs bench lint format check-format check-tidy check-shell check-types \
	check-generated check-assertions check-layers

WORKLOADS := $(patsubst %.c,$(BUILD)/%,$(wildcard test/workloads/*.c))
UNIT_SOURCES := $(wildcard test/unit/*.c)
BENCH_BPF := $(wildcard test/bench/*.bpf.c)
BENCH_SOURCES := $(filter-out $(BENCH_BPF),$(wildcard test/bench/*.c))
TEST_SOURCES := $(wildcard test/workloads/*.c) $(UNIT_SOURCES) $(BENCH_SOURCES) test/together.c \
	test/judge.c $(wildcard test/fuzz/*.c)

$(BUILD)/test/workloads/%: test/workloads/%.c | tools
	$(call begin,CC,$<)
	$(COMPILE) $< -static -pthread -o $@

# The workload of profile, in each of the forms that code comes in.
STACKS := $(BUILD)/test/workloads/stacks
STACKS_FORMS := $(STACKS) $(STACKS)-pie $(STACKS)-frameless $(STACKS).so
WORKLOADS += $(filter-out $(STACKS),$(STACKS_FORMS))
$(STACKS): FORM := -static
$(STACKS)-pie: FORM := -fPIE -pie -DIS_DYNAMIC
$(STACKS)-frameless: FORM := -static -fomit-frame-pointer
$(STACKS).so: FORM := -fPIC -shared

$(STACKS_FORMS): test/workloads/stacks.c test/workloads/workload.h | tools
	$(call begin,CC,$< ($(@F)))
	$(CC) $(INCLUDES) $(WARNINGS) -O2 -fno-omit-frame-pointer -Wl,--build-id $(FORM) $< -o $@

# Bound at its start, because on arm64 glibc's table for lazy binding is 16 bytes off.
$(BUILD)/test/workloads/frames: test/workloads/frames.c test/workloads/workload.h | tools
	$(call begin,CC,$<)
	$(CC) $(INCLUDES) $(WARNINGS) -O2 -fomit-frame-pointer -fPIE -pie -Wl,-z,now -pthread $< -o $@

# Stripped, as Go programs are often shipped.
WORKLOADS += $(BUILD)/test/workloads/gophers
$(BUILD)/test/workloads/gophers: test/workloads/gophers.go
	$(call begin,GO,$<)
	GOCACHE=$(abspath $(BUILD))/go-cache GOARCH=$(subst x86,amd64,$(ARCH)) CGO_ENABLED=0 \
		go build -ldflags='-s -w' -o $@ $<

$(BUILD)/test/bench/%.bpf.o: test/bench/%.bpf.c test/bench/floor.h | tools
	$(call begin,BPF,$<)
	$(CLANG) $(BPF_FLAGS) -c $< -o $@

$(BUILD)/test/bench/%: test/bench/%.c | tools
	$(call begin,CC,$<)
	$(COMPILE) $< -lbpf -pthread -o $@

SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
sanitized = $(1:%.c=$(BUILD)/sanitized/%.o)

$(BUILD)/sanitized/%.o: %.c | $(GENERATED_HEADERS) tools
	$(call begin,CC,$< (sanitized))
	$(COMPILE) $(SANITIZE) -c $< -o $@

$(BUILD)/test/unit: $(call sanitized,$(UNIT_SOURCES) $(CORE_SOURCES))
	$(call begin,LINK,$@)
	$(CC) $(SANITIZE) $^ $(LIBS) $(shell pkg-config --libs check) -o $@

$(BUILD)/test/rztool-sanitized: $(call sanitized,$(MAIN_SOURCE) $(CORE_SOURCES))
	$(call begin,LINK,$@)
	$(CC) $(SANITIZE) $^ $(LIBS) -o $@

DRIVERS := $(BUILD)/test/together $(BUILD)/test/judge
$(DRIVERS): $(BUILD)/%: $(call objects,%.c $(CORE_SOURCES)) $(BUILD)/linking
	$(call begin,LINK,$@)
	$(CC) $(CFLAGS) $(filter %.o,$^) $(LINKING) -o $@

test-programs: $(BUILD)/rztool $(WORKLOADS) $(DRIVERS) $(BUILD)/test/unit \
	$(BUILD)/test/rztool-sanitized

# make test TESTS=test/runqlat.bats runs one suite.
TESTS ?= $(wildcard test/*.bats)
test: test-programs
	@BUILD=$(abspath $(BUILD)) test/run $(TESTS)

# The tests of Python again, on each version that profile reads. It needs micromamba, and downloads.
.PHONY: test-pythons
PYTHONS := $(foreach minor,10 11 12 13 14,$(abspath $(BUILD))/pythons/3.$(minor)/bin/python)
test-pythons: $(BUILD)/rztool $(PYTHONS)
	@PYTHONS='$(PYTHONS)' BUILD=$(abspath $(BUILD)) test/run test/profile_python.bats

$(abspath $(BUILD))/pythons/%/bin/python:
	$(call say,FETCH,Python $*)
	micromamba create --quiet --yes --prefix $(@:/bin/python=) --channel conda-forge python=$*

.PHONY: bench-programs bench-time bench-instructions bench-redis
bench-programs: $(BUILD)/rztool $(BENCH_SOURCES:%.c=$(BUILD)/%) $(BENCH_BPF:%.c=$(BUILD)/%.o)
bench-programs: $(BUILD)/test/workloads/states

# The parts disturb each other, so they take turns. A missed target does not stop the rest.
bench: bench-programs
	@$(MAKE) -k bench-time bench-instructions bench-redis bench-top bench-profile

# make bench-time CASES=syscalls ROUNDS=3 runs less.
bench-time: bench-programs
	BUILD=$(abspath $(BUILD)) test/bench/run $(CASES)

bench-instructions bench-redis: bench-%: bench-programs
	BUILD=$(abspath $(BUILD)) test/bench/$* $(CASES)

.PHONY: bench-top
bench-top: $(BUILD)/rztool $(BUILD)/test/workloads/consumers
	BUILD=$(abspath $(BUILD)) test/bench/top

.PHONY: bench-profile
bench-profile: $(BUILD)/rztool $(STACKS)-frameless
	BUILD=$(abspath $(BUILD)) test/bench/profile

# How often triage is right about staged incidents; needs a quiet machine. ROUNDS=3 runs less.
.PHONY: triage-rates
triage-rates: $(BUILD)/rztool
	RZTOOL=$(abspath $<) test/incidents/run --next --rounds $(or $(ROUNDS),10) $(CASES)

C_FILES := $(wildcard bpf/*/*.[ch] cmd/*/*.[ch] cmd/*/*/*.[ch] lib/*/*.[ch] test/*.c \
	test/*/*.[ch])
SHELL_FILES := .ci/run test/run test/check-layers test/bench/run test/bench/report \
	$(wildcard lib/*/*.sh test/*.bats test/*.bash \
	test/*/*.bash test/*/*.sh test/bench/*.case completions/*.bash) \
	test/bench/instructions test/bench/redis test/bench/redis.rows test/bench/top \
	test/bench/profile test/incidents/run test/incidents/stage

lint: check-layers check-format check-shell check-assertions check-generated check-types check-tidy

format:
	$(call say,FORMAT,the C files)
	clang-format -i $(C_FILES)

check-format:
	$(call say,CHECK,the format of the C files)
	clang-format --dry-run --Werror $(C_FILES)

check-shell:
	$(call say,CHECK,the shell scripts)
	shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_FILES)
	shellcheck --shell=bash --exclude=SC2034,SC2317 test/incidents/cases/*.case

check-assertions:
	test/check-assertions $(wildcard test/*.bats test/*.bash test/*/*.bats test/*/*.bash)

check-layers:
	$(call say,CHECK,the layers)
	test/check-layers $(filter-out test/%,$(C_FILES))

check-generated: $(BUILD)/docgen
	$(call say,CHECK,man/ completions/)
	@rm -rf $(BUILD)/generated && mkdir -p $(BUILD)/generated/man $(BUILD)/generated/completions
	$(BUILD)/docgen $(BUILD)/generated
	@for folder in man completions; do diff -ru $$folder $(BUILD)/generated/$$folder || \
		{ echo "$$folder/ is out of date: run 'make generated'" >&2; exit 1; }; done
	mandoc -Tlint -Wwarning man/*.1

# A stamp per file, so that `make -j` spreads the work and a second run repeats little.
note_headers = -M -MP -MT $@ -MF $@.d $<
stamps = $(2:%=$(BUILD)/checked/%.$1)

check-types: $(call stamps,types,$(SOURCES) $(BPF_SOURCES))
check-tidy: $(call stamps,tidy,$(SOURCES) $(TEST_SOURCES) $(BPF_SOURCES) $(BENCH_BPF))

$(BUILD)/checked/%.bpf.c.types: %.bpf.c | tools
	$(call begin,CHECK,$<)
	$(CLANG) $(BPF_FLAGS) $(note_headers)
	$(CLANG) $(BPF_FLAGS) -Werror -fsyntax-only $<
	@touch $@

$(BUILD)/checked/%.c.types: %.c | $(GENERATED_HEADERS)
	$(call begin,CHECK,$<)
	$(CC) $(INCLUDES) $(note_headers)
	gcc $(INCLUDES) $(WARNINGS) -Werror -O2 -S $< -o /dev/null
	$(CLANG) $(INCLUDES) $(WARNINGS) -Werror -fsyntax-only $<
	@touch $@

# The analyzer's own budget for a function would make the linters take ten minutes.
TIDY_FLAGS := -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=15000

# It follows no calls here: the kernel's verifier walks every path anyway.
$(BUILD)/checked/%.bpf.c.tidy: %.bpf.c .clang-tidy | tools
	$(call begin,TIDY,$<)
	$(CLANG) $(BPF_FLAGS) $(note_headers)
	clang-tidy --quiet $< -- $(BPF_FLAGS) $(TIDY_FLAGS) -Xclang -analyzer-config -Xclang ipa=none
	@touch $@

$(BUILD)/checked/%.c.tidy: %.c .clang-tidy | $(GENERATED_HEADERS)
	$(call begin,TIDY,$<)
	$(CC) $(INCLUDES) $(note_headers)
	clang-tidy --quiet $< -- $(INCLUDES) $(TIDY_FLAGS)
	@touch $@
