#!/bin/sh
# unpack-debian.sh FOLDER ARCHITECTURE SUITE PACKAGE...
# Makes FOLDER from Debian packages and all that they depend on. None of their scripts is run.
set -eu

folder=$1 architecture=$2 suite=$3
shift 3

mkdir -p "$(dirname "$folder")"
scratch=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

apt_get() {
	"$(dirname "$0")/private-apt.sh" "$scratch/apt" "$architecture" "$suite" apt-get -qq "$@"
}

apt_get --error-on=any update
apt_get --download-only install "$@"

for merged in bin sbin lib; do
	mkdir -p "$scratch/root/usr/$merged"
	ln -s "usr/$merged" "$scratch/root/$merged"
done
for package in "$scratch"/apt/archives/*.deb; do
	dpkg-deb --fsys-tarfile "$package" >"$scratch/files.tar"
	tar -xf "$scratch/files.tar" --keep-directory-symlink -C "$scratch/root" \
		--exclude ./usr/share/doc --exclude ./usr/share/locale --exclude ./usr/share/man
done
mv -T "$scratch/root" "$folder"
