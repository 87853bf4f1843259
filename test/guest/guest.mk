# make test-kernels [GUESTS='6.1 6.12'] [TESTS=test/runqlat.bats] runs bats suites in QEMU guests.
# The top Makefile includes this after test/test.mk.

.PHONY: test-kernels guest-programs

GUESTS ?= $(shell awk '/^[0-9a-z]/ { print $$1 }' test/guest/guests)
# What a suite in last/ does to the kernel cannot be undone.
GUEST_SUITES := $(wildcard test/guest/*.bats) $(wildcard test/guest/last/*.bats)
SHELL_FILES += $(addprefix test/guest/,fetch init run suites) $(GUEST_SUITES)

GUEST_ARCHES = $(sort $(subst amd64,x86,$(shell \
	awk 'index(" $(GUESTS) ", " " $$1 " ") { print $$2 }' test/guest/guests)))

# The cross compiler has no sanitizers.
guest-programs: $(BUILD)/rztool $(WORKLOADS) $(patsubst %.c,$(BUILD)/%,$(wildcard test/*.c))

test-kernels: $(if $(filter $(NATIVE_ARCH),$(GUEST_ARCHES)),test-programs)
	@$(foreach arch,$(filter-out $(NATIVE_ARCH),$(GUEST_ARCHES)),\
		$(MAKE) --no-print-directory ARCH=$(arch) BUILD=$(BUILD)/$(arch) guest-programs &&) true
	@BUILD=$(abspath $(BUILD)) test/guest/suites '$(GUESTS)' $(TESTS) \
		$(if $(filter file,$(origin TESTS)),$(GUEST_SUITES))
