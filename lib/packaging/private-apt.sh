#!/bin/sh
# private-apt.sh FOLDER ARCHITECTURE SUITE apt-get|apt-cache ARGUMENT...
# Runs apt on a Debian suite with all of its state in FOLDER, as if nothing were installed. It is
# for downloads: the machine's own packages and lists stay as they are.
set -eu

mkdir -p "$1/lists/partial" "$1/archives/partial"
folder=$(realpath "$1") architecture=$2 suite=$3 program=$4
shift 4

keyring=/usr/share/keyrings/debian-archive-keyring.gpg

write_sources() {
	mirror=$("$(dirname "$0")/debian-mirror.sh")
	# A suite of backports is not whole without its base.
	for each in "${suite%-backports}" "$suite"; do
		echo "deb [signed-by=$keyring] $mirror $each main"
	done | uniq >"$folder/sources.list"
}

case " $* " in *' update '*) write_sources ;; esac

# Read after the machine's configuration, so its proxies apply and its hooks do not.
cat >"$folder/apt.conf" <<END
#clear APT::Architectures;
#clear APT::Update;
APT::Architecture "$architecture";
APT::Architectures { "$architecture"; };
APT::Install-Recommends "false";
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Acquire::Retries "3";
Debug::NoLocking "true";
Dir::Cache "$folder";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Etc::sourcelist "$folder/sources.list";
Dir::Etc::sourceparts "-";
Dir::State "$folder";
Dir::State::status "/dev/null";
END
exec "$program" --config-file "$folder/apt.conf" "$@"
