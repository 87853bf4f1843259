# make stress [CASES=fork] [ONLY=runqlat] runs the cases that match, for those commands.
# The top Makefile includes this.

.PHONY: stress

SHELL_FILES += test/stress/kernel-memory $(wildcard test/stress/*.bats)

stress: $(BUILD)/rztool $(BUILD)/test/workloads/witness
	@BUILD=$(abspath $(BUILD)) test/run $(if $(CASES),--filter '$(CASES)') test/stress
