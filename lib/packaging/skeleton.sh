#!/bin/sh
# skeleton.sh BPFTOOL SOURCE OBJECT: prints the skeleton of a BPF object. It begins with the types
# that stand above the include of core/probe.h, and holds the object compressed, to a fifth of its
# size.
set -eu

name=$(basename "$2" .bpf.c)_bpf
skeleton=$("$1" gen skeleton "$3" name "$name")
bytes_function="static inline const void \*${name}__elf_bytes(size_t \*sz)"

if ! printf '%s\n' "$skeleton" | grep -qx "$bytes_function"; then
	echo "$1 is too old: version 7 or newer is needed" >&2
	exit 1
fi

if grep -q '^#include "bpf/core/probe.h"' "$2"; then
	sed '\|^#include "bpf/core/probe.h"|,$d' "$2"
fi
echo '/* NOLINTBEGIN(clang-analyzer-unix.Malloc) */'
printf '%s\n' "$skeleton" | sed "/^$bytes_function\$/,/^}\$/d"
cat <<END
/* NOLINTEND(clang-analyzer-unix.Malloc) */

#include "loader/unpack.h"

static inline const void *${name}__elf_bytes(size_t *sz)
{
	static const char packed[] =
$(gzip -9 -n <"$3" | od -An -v -tx1 -w32 | sed 's/ /\\x/g; s/.*/"&"/');
	static void *object;

	return object_unpack(&object, sz, packed, sizeof(packed) - 1);
}
END
