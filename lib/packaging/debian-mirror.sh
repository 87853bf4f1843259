#!/bin/sh
# Prints the Debian mirror that apt uses, unless DEBIAN_MIRROR names another.
# shellcheck disable=SC2016
mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)}
if [ -z "$mirror" ]; then
	echo "apt knows no Debian mirror: run 'apt-get update', or set DEBIAN_MIRROR." >&2
	exit 1
fi
echo "$mirror"
