# What the suites of fslat's two layers share.
# shellcheck shell=bash

# mount_new NAME ARGUMENT...: sets MOUNT.
mount_new() {
	MOUNT=$PWD/$1
	mkdir "$MOUNT"
	mount "${@:2}" "$MOUNT"
	at_end eventually unmount "$MOUNT"
}

freeze() {
	fsfreeze --freeze "$1"
	at_end thaw "$1"
}

thaw() {
	fsfreeze --unfreeze "$1" 2>/dev/null
}

is_blocked() {
	grep -q '^State:.D' "/proc/$1/status"
}

block_workload() {
	release_workload
	eventually is_blocked "$WORKLOAD_PID"
}

# Sets MOUNT to an overlay on a new ext4.
make_overlay() {
	grep -qw overlay /proc/filesystems || modprobe -q overlay || skip "the kernel has no overlay"
	make_filesystem ext4 32M
	mkdir "$MOUNT"/{lower,upper,work}
	mount_new merged -t overlay overlay \
		-o "lowerdir=$MOUNT/lower,upperdir=$MOUNT/upper,workdir=$MOUNT/work"
}
