#!/bin/sh
# Names each tool or library that the build lacks. Reads CC, CLANG, BPFTOOL and STATIC.
set -u

missing=
lack() { missing="$missing
  $1 (Debian package: $2)"; }
has() { command -v "${1%% *}" >/dev/null; }
has_header() { echo "#if !__has_include(<$1>)
#error
#endif" | $CC -E - >/dev/null 2>&1; }

has "$CLANG" || lack "$CLANG" clang
has "${BPFTOOL:-bpftool}" || lack bpftool bpftool
if has "$CC"; then
	for need in bpf/libbpf.h:bpf:libbpf-dev libelf.h:elf:libelf-dev zlib.h:z:zlib1g-dev \
		jansson.h:jansson:libjansson-dev libiberty/demangle.h:iberty:libiberty-dev \
		lzma.h:lzma:liblzma-dev; do
		header=${need%%:*} package=${need##*:} library=${need#*:}
		archive=lib${library%:*}.a
		# Debian has demangle.h in a folder of libiberty's, and Fedora does not.
		if ! has_header "$header" && ! has_header "${header#libiberty/}"; then
			lack "$header" "$package"
		elif [ "$STATIC" = 1 ] && [ ! -f "$($CC -print-file-name="$archive")" ]; then
			lack "$archive, unless you build with STATIC=0" "$package"
		fi
	done
else
	lack "$CC" gcc
fi

[ -z "$missing" ] && exit 0
echo "The build needs:$missing
On Debian or Ubuntu, 'sudo make deps' installs them." >&2
exit 1
