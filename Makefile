# make            build/rztool
# make deps       install what the build and the tests need (Debian, Ubuntu)
# make run        rztool runqlat -d 10
# make install    also uninstall; they honour PREFIX and DESTDIR
# make deb        build/rztool_VERSION_MACHINE.deb
# make dist       build/dist: the static binaries for x86-64 and arm64, and their checksums
# make test       unit tests and bats suites; needs root
# make lint       formatting, static analysis, and that man/ and completions/ are current
# make bench      time added per event, beside other tools; needs root and a quiet machine
# make stress     every command under storms, crowds and low limits; see docs/stress.md
# make triage-rates  how often triage is right about staged incidents
# make test-kernels  the suites again, in QEMU guests; see docs/guests.md
# make test-debian   the build on Debian 13, and make dist; downloads packages
# make test-pythons  profile on CPython 3.10 to 3.14; needs micromamba
# make fuzz       libFuzzer on the readers of saved reports, ELF files and perf maps
# make generated  rewrite man/ and completions/
# make format     rewrite the C files as clang-format wants them
#
# It runs a job for each CPU unless -j says otherwise. V=1 prints each command in full.

include lib/packaging/jobs.mk
ifndef TAKES_TURNS

# The Debian packages of the libraries that the static binary holds.
LIBRARY_PACKAGES := libc6-dev libbpf-dev libelf-dev zlib1g-dev libjansson-dev libiberty-dev \
	liblzma-dev

include lib/packaging/cross.mk

BUILD ?= build
CLANG ?= clang
STATIC ?= 1
CFLAGS ?= -O2 -g

BPFTOOL ?= $(shell lib/packaging/find-bpftool.sh)

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
	-Wno-format-nonliteral
INCLUDES := -std=gnu11 -D_GNU_SOURCE -Ilib -iquote . -isystem $(BUILD)/gen
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection -U_FORTIFY_SOURCE \
	-D_FORTIFY_SOURCE=2
# Nothing unwinds at run time, and debuggers find the frames in rztool.debug.
SMALL := -ffunction-sections -fdata-sections -fno-asynchronous-unwind-tables -fno-unwind-tables
COMPILE = $(CC) $(INCLUDES) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MD -MP
LIBS := -lbpf -lelf -lz -ljansson -liberty -llzma -lm -pthread
STATIC_LIBS = $(LIBS) $(call objects,$(LIBELF_SOURCE))
# Packed relocations make the static binary smaller. They need glibc 2.36.
PACKING ?= -Wl,-z,pack-relative-relocs
LINKING = $(if $(filter 1,$(STATIC)),-static-pie $(PACKING) $(STATIC_LIBS),-pie $(LIBS)) \
	-Wl,--gc-sections,-z,relro,-z,now

# Version 3 of the instruction set is faster, but from clang 20 it brings atomics that 5.10 lacks.
BPF_CPU = $(shell echo __clang_major__ | $(CLANG) -E -P - | awk 'NF { print ($$1 < 20 ? "v3" : "v2") }')
# Where clang finds the sources it copies their lines into the programs, which adds 100 kB. To have
# the verifier's log quote them, use `make clean all BPF_SOURCE_FOLDER=.`.
BPF_SOURCE_FOLDER ?= /rztool-source
BPF_FLAGS = -target bpf -mcpu=$(BPF_CPU) -O2 -g -std=gnu11 -Wall -Wextra -Wno-unused-parameter \
	-D__TARGET_ARCH_$(ARCH) -iquote . -idirafter /usr/include/$(shell uname -m)-linux-gnu \
	-gno-column-info -fdebug-prefix-map=$(CURDIR)=$(BPF_SOURCE_FOLDER)

COMMANDS := $(sort $(notdir $(wildcard cmd/*)))
RULES := $(sort $(basename $(notdir $(wildcard cmd/triage/rules/*.c))))
BPF_SOURCES := $(wildcard bpf/*/*.bpf.c)
SKELETONS := $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/gen/%.skel.h)
EMBEDDED := $(wildcard lib/*/*.css lib/*/*.js cmd/*/*.js)
GENERATED_HEADERS := $(SKELETONS) $(BUILD)/gen/commands.inc $(BUILD)/gen/rules.inc \
	$(EMBEDDED:%=$(BUILD)/gen/%.inc)
MAIN_SOURCE := lib/cli/main.c
DOCGEN_SOURCES := $(wildcard lib/docgen/*.c)
LIBELF_SOURCE := lib/packaging/static_libelf.c
SOURCES := $(wildcard cmd/*/*.c cmd/*/*/*.c lib/*/*.c)
CORE_SOURCES := $(filter-out $(MAIN_SOURCE) $(DOCGEN_SOURCES) $(LIBELF_SOURCE),$(SOURCES))
objects = $(1:%.c=$(BUILD)/obj/%.o)

.PHONY: all tools run generated clean FORCE
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/rztool

run: $(BUILD)/rztool
	$(call say,RUN,$< runqlat -d 10)
	$< runqlat -d 10

include lib/packaging/deps.mk

# It includes rztool.h, and the C library's stdint.h does not know BPF.
$(BUILD)/gen/account/own_costs.bpf.o $(BUILD)/checked/bpf/account/own_costs.bpf.c.types \
	$(BUILD)/checked/bpf/account/own_costs.bpf.c.tidy: BPF_FLAGS += -ffreestanding

$(BUILD)/gen/%.bpf.o: bpf/%.bpf.c | tools
	$(call begin,BPF,$<)
	$(CLANG) $(BPF_FLAGS) -MD -MP -MT $@ -MF $@.d -c $< -o $@.debug
	$(BPFTOOL) gen object $@ $@.debug

$(BUILD)/gen/%.skel.h: $(BUILD)/gen/%.bpf.o lib/packaging/skeleton.sh
	lib/packaging/skeleton.sh $(BPFTOOL) bpf/$*.bpf.c $< >$@

$(BUILD)/gen/commands.inc: ENTRIES = 'COMMAND(%s)\n' $(COMMANDS)
$(BUILD)/gen/rules.inc: ENTRIES = 'RULE(%s)\n' $(RULES)
$(BUILD)/gen/commands.inc $(BUILD)/gen/rules.inc: FORCE
	@mkdir -p $(@D)
	@printf $(ENTRIES) >$@.new
	@cmp -s $@.new $@ || cp $@.new $@

# A style sheet or a script becomes a C string, which #include <PATH.inc> gives.
$(EMBEDDED:%=$(BUILD)/gen/%.inc): $(BUILD)/gen/%.inc: %
	@mkdir -p $(@D)
	@sed 's/^[[:space:]]*//; s/[\\"?]/\\&/g; s/.*/"&\\n"/' $< >$@

$(BUILD)/obj/%.o: %.c | $(GENERATED_HEADERS) tools
	$(call begin,CC,$<)
	$(COMPILE) $(HARDENING) $(SMALL) -ffile-prefix-map=$(CURDIR)=. -c $< -o $@

# Changes with STATIC and with the object that LINKING names, so that programs are linked again.
$(BUILD)/linking: $(call objects,$(LIBELF_SOURCE)) FORCE | tools
	@echo '$(LINKING)' | cmp -s - $@ && [ ! $< -nt $@ ] || echo '$(LINKING)' >$@

$(BUILD)/rztool.debug: $(call objects,$(MAIN_SOURCE) $(CORE_SOURCES)) $(BUILD)/linking
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(LINKING) -o $@

STRIP ?= strip
$(BUILD)/rztool: $(BUILD)/rztool.debug
	$(call say,STRIP,$@)
	$(STRIP) $< -o $@

$(BUILD)/docgen: $(call objects,$(DOCGEN_SOURCES) $(CORE_SOURCES)) $(BUILD)/linking
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(LINKING) -o $@

generated: $(BUILD)/docgen
	$(call say,WRITE,man/ completions/)
	rm -f man/*.1 completions/*
	$(BUILD)/docgen .

clean:
	$(call say,REMOVE,$(BUILD))
	rm -rf $(BUILD)

include lib/packaging/install.mk
include test/test.mk
include test/guest/guest.mk
include test/debian/debian.mk
include test/stress/stress.mk
include test/fuzz/fuzz.mk

-include $(shell find $(BUILD) -name '*.d' -type f 2>/dev/null)

endif # TAKES_TURNS
