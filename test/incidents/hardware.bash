# The disks and the network of a case: loop devices, FUSE mounts and a second network namespace.
# shellcheck shell=bash disable=SC2034

FROZEN=()

# make_image FILE SIZE FOLDER [MKFS_OPTION...]: ext4, with what FOLDER holds so far.
make_image() {
	mkdir -p "$3"
	mkfs.ext4 -q -b 4096 -m 0 -E lazy_itable_init=0,lazy_journal_init=0 -d "$3" "${@:4}" "$1" "$2" >/dev/null
	find "$3" -mindepth 1 -delete
}

# mount_image FILE FOLDER: sets DEVICE to its numbers. The device goes when it is unmounted.
mount_image() {
	mount -o loop,noatime "$1" "$2"
	at_end umount "$WORK/$2"
	chmod 777 "$2"
	DEVICE=$(mountpoint --fs-devno "$2")
}

# disk FOLDER SIZE [MKFS_OPTION...]: moves the folder to a fast disk of its own.
disk() {
	make_image "$1.image" "$2" "$1" "${@:3}"
	mount_image "$1.image" "$1"
}

# fuse_mount UNIT SOURCE FOLDER [BINDFS_OPTION...]: the unit is its daemon.
fuse_mount() {
	mkdir -p "$2" "$3"
	service "$1" bindfs -f -o direct_io "${@:4}" "$2" "$3"
	eventually mountpoint -q "$3"
	at_end umount --lazy "$WORK/$3"
}

# slow_disk FOLDER SIZE BINDFS_OPTION...: its image lies behind a FUSE mount that limits the rate.
slow_disk() {
	mkdir "$1.platter"
	make_image "$1.platter/image" "$2" "$1"
	fuse_mount hardware "$1.platter" "$1.cable" "${@:3}"
	mount_image "$1.cable/image" "$1"
}

freeze_disk() {
	FROZEN+=("$WORK/$1")
	mountpoint -q "$1"
	fsfreeze --freeze "$1"
}

# A process that waits for a frozen filesystem cannot be killed.
thaw_disks() {
	local folder

	for folder in "${FROZEN[@]}"; do
		fsfreeze --unfreeze "$folder"
	done
}

on_far_host() {
	nsenter --net="$WORK/far.net" "$@"
}

# far_host [UNIT...]: a host for these units, 10.7.0.2 and fd07::2, behind the link eth0. This one
# is 10.7.0.1 and fd07::1. Neither has a route to anywhere else.
far_host() {
	local unit

	touch far.net
	unshare --net=far.net true
	ip link add eth0 type veth peer name eth0 netns "$WORK/far.net"
	configure_link 1 | ip -batch -
	configure_link 2 | on_far_host ip -batch -
	for unit; do
		run_under "$unit" nsenter --net="$WORK/far.net"
	done
}

# Without large segments, a rule or a queue sees packets as they would be on a wire.
configure_link() {
	echo "address add 10.7.0.$1/24 dev eth0"
	echo "address add fd07::$1/64 dev eth0 nodad"
	echo 'link set eth0 gso_max_segs 1 up'
	echo 'link set lo up'
}

on_each_host() {
	"$@"
	[[ ! -e $WORK/far.net ]] || on_far_host "$@"
}

# firewall RULE: for the packets that arrive at this host. `firewall_hits` reads a `counter` in it.
firewall() {
	nft "table inet filter { chain input { type filter hook input priority 0; $1; }; }"
}

# name_servers ADDRESS...: each gets one try of one second.
name_servers() {
	printf 'nameserver %s\n' "$@" >resolv.conf
	echo 'options timeout:1 attempts:1' >>resolv.conf
	echo 'hosts: files dns' >nsswitch.conf
	mount --bind resolv.conf /etc/resolv.conf
	mount --bind nsswitch.conf /etc/nsswitch.conf
}

# Sockets with unsent data outlive their processes, and would retransmit into the next case.
end_connections() {
	nft flush ruleset
	on_each_host ss --kill --tcp state connected
} &>/dev/null
