# make ARCH=arm64 on x86-64 builds build/arm64/rztool, and ARCH=x86 does the reverse. It uses clang
# and lld, and Debian's libraries for that machine, which it unpacks into the build folder.
# The top Makefile includes this before it sets its defaults.

NATIVE_ARCH := $(subst aarch64,arm64,$(subst x86_64,x86,$(shell uname -m)))
ARCH ?= $(NATIVE_ARCH)

ifneq ($(ARCH),$(NATIVE_ARCH))

TRIPLE_arm64 := aarch64-linux-gnu
TRIPLE_x86 := x86_64-linux-gnu
ifndef TRIPLE_$(ARCH)
$(error ARCH is x86 or arm64, not '$(ARCH)')
endif

BUILD ?= build/$(ARCH)
STRIP ?= llvm-strip

# Whoever sets CC brings a cross compiler with its own libraries.
ifeq ($(origin CC),default)
SYSROOT := $(abspath $(BUILD))/sysroot
SYSROOT_SUITE ?= bookworm
SYSROOT_PACKAGES ?= libgcc-12-dev $(LIBRARY_PACKAGES)
CC = $(CLANG) --target=$(TRIPLE_$(ARCH)) --sysroot=$(SYSROOT) -fuse-ld=lld -Qunused-arguments
PACKING = -Wl,--pack-dyn-relocs=relr

tools $(patsubst %.c,$(BUILD)/%,$(wildcard test/workloads/*.c)): | $(SYSROOT)

$(SYSROOT):
	@command -v ld.lld >/dev/null && command -v $(STRIP) >/dev/null || \
		{ echo "ARCH=$(ARCH) needs ld.lld and $(STRIP) (Debian packages: lld, llvm)" >&2; exit 1; }
	$(call say,FETCH,the libraries for $(ARCH))
	lib/packaging/unpack-debian.sh $@ $(subst x86,amd64,$(ARCH)) $(SYSROOT_SUITE) $(SYSROOT_PACKAGES)

# The rules above must not become what a bare `make` builds.
.DEFAULT_GOAL :=
endif

endif
