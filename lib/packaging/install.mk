# make install and uninstall, which honour PREFIX and DESTDIR, and make deb.

.PHONY: install uninstall deb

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
	$(foreach file,$(INSTALLED),\
		install -D -m $(call part,1,$(file)) $(call part,2,$(file)) $(call place,$(file))$(newline))

uninstall:
	rm -f $(foreach file,$(INSTALLED),$(call place,$(file)))

deb: $(BUILD)/rztool
	rm -rf $(BUILD)/deb
	$(MAKE) --no-print-directory --silent install DESTDIR=$(BUILD)/deb PREFIX=/usr \
		ZSH_COMPLETIONS=share/zsh/vendor-completions
	STATIC='$(STATIC)' SYSROOT='$(SYSROOT)' \
		lib/packaging/deb.sh $(BUILD)/deb $(subst x86,amd64,$(ARCH)) $(LIBRARY_PACKAGES)
