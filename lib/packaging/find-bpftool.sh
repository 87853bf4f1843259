#!/bin/sh
# Prints a bpftool that runs. Ubuntu's is a wrapper that fails unless it matches the running kernel.
for tool in bpftool /usr/sbin/bpftool /usr/lib/linux-tools*/bpftool /usr/lib/linux-tools/*/bpftool; do
	if "$tool" version >/dev/null 2>&1; then
		echo "$tool"
		break
	fi
done
