# How make runs and what it prints. The top Makefile includes this first.

MAKEFLAGS += --no-builtin-rules --no-print-directory

# A job for each CPU, unless the user or a calling make has chosen. Make 4.3 shows no -j in
# MAKEFLAGS at this point: it lets the command line's win by itself, but not the environment's.
ifeq ($(MAKELEVEL)$(filter -j% --jobs%,$(MAKEFLAGS) $(shell printenv MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif

# These goals change what others read, or measure time, so nothing may run beside them. If one is
# among several goals, each goal gets a make of its own, in the order given.
SOLITARY := clean deps format generated install uninstall run test test-kernels test-debian \
	stress bench bench-% triage-rates
TAKES_TURNS := $(and $(word 2,$(MAKECMDGOALS)),$(filter $(SOLITARY),$(MAKECMDGOALS)))

ifdef TAKES_TURNS
.NOTPARALLEL:
.PHONY: $(MAKECMDGOALS)
$(sort $(MAKECMDGOALS)):
	@$(MAKE) $@ $(if $(filter deps,$@),DEPS_FOR='$(filter-out deps,$(MAKECMDGOALS))')
endif

# $(call say,VERB,WHAT) is the line that stands for a recipe. V=1 shows the commands instead.
ifneq ($(V),1)
ifeq ($(findstring s,$(firstword -$(MAKEFLAGS:--%=))),)
say = @printf '  %-7s %s\n' '$1' '$2'
endif
.SILENT:
endif

# $(call begin,VERB,WHAT) also makes the target's folder.
define begin
$(say)
@mkdir -p $(@D)
endef
