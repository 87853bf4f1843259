#!/bin/bash
# code-seeds.sh FOLDER: writes small inputs for test/fuzz/code.c there.
set -euo pipefail

folder=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# seed KIND FILE
seed() {
	{ printf %s "$1" && cat "$2"; } >"$folder/$1-$2"
}

# build FILE: a tiny library, from the C on standard input.
build() {
	cc -O2 -shared -fPIC -nostdlib -Wl,--build-id,-z,noseparate-code,-z,norelro -x c - -o "$1"
}

# It has a PLT and a realigned frame, whose rules are expressions, and the symbols of a Python.
build plain <<'END'
void use(char *, char *);
static __attribute__((noinline)) void realigned(int size)
{
	_Alignas(64) char aligned[64];
	use(aligned, __builtin_alloca(size));
}
void PyEval_EvalCode(int size) { realigned(size); use(0, 0); }
void Py_NewRef(void) {}
char _PyRuntime[96] = "xdebugpy", PyCode_Type[8];
const int Py_Version = 0x030d00f0;
END
objcopy --dump-section .eh_frame=eh_frame plain
objcopy --only-keep-debug plain debug
xz --keep debug
objcopy --strip-all --add-gnu-debuglink debug --add-section .gnu_debugdata=debug.xz plain stripped

# A table of Go 1.20 with one function. A real program's is a thousand times as large.
build go <<'END'
__attribute__((section(".gopclntab"), used)) static const struct {
	unsigned int magic, sizes;
	unsigned long header[8];
	char names[16], tables[8];
	unsigned int list[3], record[5];
} table = { 0xfffffff1, 0x08010000, { 1, 0, 0x1000, 72, 0, 0, 88, 96 }, "runtime.mstart", "\0\2\20",
	    { 0, 12, 16 }, { 0, 0, 0, 0, 1 } };
END
strip go

printf '%s\n' '10 40 old' '0x20 1000 _ZN4shop4CartIiE5totalEl' 'no line' '1 ffff new' >map

for file in plain stripped go; do
	seed e "$file"
done
seed f eh_frame
seed m map
