# make test-debian runs the tests of the build that download packages. The top Makefile includes this.

.PHONY: test-debian

SHELL_FILES += test/debian/run $(wildcard test/debian/*.bats)

test-debian: $(BUILD)/rztool $(WORKLOADS)
	@BUILD=$(abspath $(BUILD)) test/run test/debian
