# Loop devices, filesystems and network namespaces, each removed when the test ends.
# shellcheck shell=bash disable=SC2034

# make_loop SIZE [FOLDER]: sets LOOP to a new device, whose image lies in FOLDER.
make_loop() {
	local image=${2:-$BATS_TEST_TMPDIR}/image.$RANDOM

	[[ -e /dev/loop-control ]] || skip "the kernel has no loop devices"
	truncate --size "$1" "$image"
	LOOP=$(losetup --find --show "$image")
	at_end losetup --detach "$LOOP"
}

# make_filesystem TYPE [SIZE [FOLDER]]: sets MOUNT to a new, mounted one on a new LOOP.
make_filesystem() {
	modprobe -q "$1" 2>/dev/null || true
	grep -qw "$1" /proc/filesystems || skip "the kernel has no $1"
	make_loop "${2:-320M}" "${3:-}"
	"mkfs.$1" -q "$LOOP" >/dev/null
	MOUNT=$BATS_TEST_TMPDIR/mount.$RANDOM
	mkdir "$MOUNT"
	mount "$LOOP" "$MOUNT"
	at_end eventually unmount "$MOUNT"
}

# mount_fuse FOLDER MOUNT [OPTIONS]: shows the folder there, and sets DAEMON. By default nothing is
# cached, so that every use reaches the daemon.
mount_fuse() {
	grep -qw fuse /proc/filesystems || modprobe -q fuse || skip "the kernel has no FUSE"
	mkdir -p "$1" "$2"
	bindfs -f -o "${3:-attr_timeout=0,entry_timeout=0}" "$1" "$2" 3>&- &
	DAEMON=$!
	at_end umount --lazy --no-canonicalize "$(realpath "$2")"
	at_end end_job "$DAEMON"
	eventually mountpoint -q "$2"
}

unmount() {
	! mountpoint -q "$1" || umount "$1" 2>/dev/null
}

# Sets NETNS to the name of a new namespace, with its loopback up.
make_netns() {
	NETNS=rztool-test-$$-$RANDOM
	ip netns add "$NETNS"
	at_end ip netns delete "$NETNS"
	ip -n "$NETNS" link set lo up
}
