# `make deps GOAL...` installs what those goals need; `make deps` alone, what all of them do.
# Any other make installs nothing, and only names what is missing.

GOALS := $(or $(filter-out deps,$(MAKECMDGOALS)),test lint bench stress)

.PHONY: deps
deps:
	lib/packaging/install-deps.sh $(GOALS)

# With `make -j deps run`, nothing may compile until the packages are there.
tools: $(filter deps,$(MAKECMDGOALS))
	@CC='$(CC)' CLANG='$(CLANG)' BPFTOOL='$(BPFTOOL)' STATIC='$(STATIC)' \
		lib/packaging/check-tools.sh
