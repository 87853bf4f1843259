# make test-kernels [GUESTS='6.1 6.12'] [TESTS=test/runqlat.bats] runs bats suites in QEMU guests.
# The top Makefile includes this after test/test.mk.

.PHONY: test-kernels

GUESTS ?= $(shell awk '/^[0-9a-z]/ { print $$1 }' test/guest/guests)
SHELL_FILES += $(addprefix test/guest/,fetch init run suites)

test-kernels: test-programs
	@BUILD=$(abspath $(BUILD)) test/guest/suites '$(GUESTS)' $(TESTS)
