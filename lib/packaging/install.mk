# make install and uninstall, which honour PREFIX and DESTDIR, make deb and make dist.

.PHONY: install uninstall deb dist

VERSION = $(shell sed -n 's/^.define RZTOOL_VERSION "\(.*\)"/\1/p' lib/base/version.h)
PREFIX ?= /usr/local
# Debian's zsh looks in another folder under /usr than under /usr/local.
ZSH_COMPLETIONS ?= share/zsh/site-functions

# Each is MODE:SOURCE:PLACE, with the place under PREFIX.
INSTALLED = 755:$(BUILD)/rztool:bin/rztool \
	$(foreach header,$(wildcard lib/include/*.h),644:$(header):include/$(notdir $(header))) \
	$(foreach page,$(wildcard man/*.1),644:$(page):share/man/man1/$(notdir $(page))) \
	644:completions/rztool.bash:share/bash-completion/completions/rztool \
	644:completions/_rztool:$(ZSH_COMPLETIONS)/_rztool \
	644:completions/rztool.fish:share/fish/vendor_completions.d/rztool.fish
part = $(word $1,$(subst :, ,$2))
place = '$(DESTDIR)$(PREFIX)/$(call part,3,$1)'

define newline


endef

install: $(BUILD)/rztool
	$(call say,INSTALL,$(DESTDIR)$(PREFIX))
	$(foreach file,$(INSTALLED),\
		install -D -m $(call part,1,$(file)) $(call part,2,$(file)) $(call place,$(file))$(newline))

uninstall:
	$(call say,REMOVE,rztool from $(DESTDIR)$(PREFIX))
	rm -f $(foreach file,$(INSTALLED),$(call place,$(file)))

deb: $(BUILD)/rztool
	rm -rf $(BUILD)/deb
	$(MAKE) --silent install DESTDIR=$(BUILD)/deb PREFIX=/usr \
		ZSH_COMPLETIONS=share/zsh/vendor-completions
	VERSION=$(VERSION) STATIC='$(STATIC)' SYSROOT='$(SYSROOT)' \
		lib/packaging/deb.sh $(BUILD)/deb $(subst x86,amd64,$(ARCH)) $(LIBRARY_PACKAGES)

# The names end as `uname -m` does on the hosts that they are for.
DIST_x86 = rztool-$(VERSION)-x86_64
DIST_arm64 = rztool-$(VERSION)-aarch64
FOREIGN_ARCH := $(filter-out $(NATIVE_ARCH),x86 arm64)

dist: $(BUILD)/rztool $(BUILD)/$(FOREIGN_ARCH)/rztool
	$(call say,DIST,$(BUILD)/dist)
	rm -rf $(BUILD)/dist
	install -D $< $(BUILD)/dist/$(DIST_$(NATIVE_ARCH))
	install $(word 2,$^) $(BUILD)/dist/$(DIST_$(FOREIGN_ARCH))
	cd $(BUILD)/dist && sha256sum rztool-* >SHA256SUMS

$(BUILD)/$(FOREIGN_ARCH)/rztool: FORCE
	$(MAKE) ARCH=$(FOREIGN_ARCH) BUILD=$(@D)

ifneq ($(and $(filter dist,$(MAKECMDGOALS)),$(filter-out $(NATIVE_ARCH)/1,$(ARCH)/$(STATIC))),)
$(error make dist builds static binaries for both machines, so it takes neither ARCH nor STATIC)
endif
