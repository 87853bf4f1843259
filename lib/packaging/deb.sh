#!/bin/bash
# deb.sh FOLDER MACHINE LIBRARY_PACKAGE...: makes a package, beside FOLDER, of what `make install`
# put there. Reads VERSION, STATIC, SYSROOT, and Debian's usual DEBFULLNAME and DEBEMAIL.
set -euo pipefail
shopt -s inherit_errexit
umask 022

root=$1 machine=$2 libraries=("${@:3}")
docs=$root/usr/share/doc/rztool
version=${VERSION:?}
maintainer="${DEBFULLNAME:-The rztool authors} <${DEBEMAIL:-maintainers@rztool.invalid}>"
# With a fixed time, the same sources give the same package.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

write_docs() {
	install -D -m 644 -t "$docs" README.md
	install -D -m 644 -t "$docs/docs" docs/*.md
	cp LICENSE "$docs/copyright"
	printf 'rztool (%s) unstable; urgency=medium\n\n  * Version %s.\n\n -- %s  %s\n' "$version" \
		"$version" "$maintainer" "$(date -R -u -d "@$SOURCE_DATE_EPOCH")" >"$docs/changelog"
	gzip -9 -n "$docs/changelog" "$root"/usr/share/man/man1/*
}

# The notices are those of the very packages that were linked in.
write_notices() {
	local library

	for library in "${libraries[@]}"; do
		install -D -m 644 "$SYSROOT/usr/share/doc/$library/copyright" "$docs/notices/${library%-dev}"
	done
	cat >>"$docs/copyright" <<-END

		The binary is static. The notices of the libraries in it are in the folder
		notices beside this file. Some are under the GNU Lesser General Public
		License: see /usr/share/common-licenses/LGPL-2.1 and LGPL-3. To use other
		builds of them, link rztool again from its source, as its README says.
	END
	install -D -m 644 /dev/stdin "$root/usr/share/lintian/overrides/rztool" <<-END
		# It is meant to be copied to hosts that have none of its libraries.
		rztool: embedded-library *
		rztool: shared-library-lacks-prerequisites *
	END
}

# shellcheck disable=SC2016
relations() {
	if [[ $STATIC != 1 ]]; then
		# dpkg-shlibdeps wants to be in a source package.
		(cd "$root" && mkdir debian && touch debian/control &&
			dpkg-shlibdeps -O usr/bin/rztool | sed 's/^shlibs:Depends=/Depends: /' && rm -r debian)
	elif [[ -z $SYSROOT ]]; then
		dpkg-query -W -f '${source:Package} (= ${source:Version})\n' "${libraries[@]/%/:$machine}" |
			paste -s -d , | sed 's/,/, /g; s/^/Built-Using: /'
	fi
}

write_control() {
	local related

	related=$(relations)
	mkdir "$root/DEBIAN"
	(cd "$root" && find usr -type f | sort | xargs md5sum) >"$root/DEBIAN/md5sums"
	grep . >"$root/DEBIAN/control" <<-END
		Package: rztool
		Version: $version
		Architecture: $machine
		Maintainer: $maintainer
		Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f 1)
		$related
		Section: admin
		Priority: optional
		Description: find out why a Linux host is slow, with BPF
		 rztool measures the scheduler, system calls, disks, filesystems, TCP and
		 kernel memory for a while, prints exact numbers, and names the culprit.
		 It needs nothing but a kernel with BTF.
	END
}

write_docs
[[ $STATIC != 1 ]] || write_notices
write_control
chmod -R go-w,a+rX "$root"
dpkg-deb --root-owner-group -Zxz --build "$root" "$(dirname "$root")/rztool_${version}_$machine.deb"
