# `make deps GOAL...` installs what those goals need; `make deps` alone, what all of them do.
# Any other make installs nothing, and only names what is missing.

DEPS_FOR ?= test lint bench stress

.PHONY: deps
deps:
	$(call say,DEPS,for $(DEPS_FOR))
	lib/packaging/install-deps.sh $(DEPS_FOR) $(if $(SYSROOT),dist)

tools:
	@CC='$(CC)' CLANG='$(CLANG)' BPFTOOL='$(BPFTOOL)' STATIC='$(STATIC)' \
		lib/packaging/check-tools.sh
