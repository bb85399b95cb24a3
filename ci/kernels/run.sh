#!/usr/bin/env bash
# Usage: run.sh SUITE/FLAVOUR/FILESYSTEM...
# Boots each of those Debian kernels in an emulator without a network, and runs
# the tests that talk to the kernel there. PARTS and RUN pick among those in guest.sh.
set -euo pipefail

repo=$(cd "$(dirname "$0")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/millrace/kernels
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
PATH=$PATH:/usr/sbin

# unpack SUITE ARCH FLAVOUR DIR takes the suite's current kernel and a shell, with
# package lists of its own. It installs nothing.
unpack() (
	mkdir -p "$work/apt/lists/partial" && cd "$work/apt"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian $1 main" >sources.list
	cat >apt.conf <<-END
		Dir::Etc::SourceList "$PWD/sources.list"; Dir::Etc::SourceParts "-"; Dir::Cache "$PWD";
		Dir::State::Lists "$PWD/lists"; Dir::State::Status "/dev/null"; APT::Sandbox::User "$(id -un)";
		APT::Architecture "$2"; APT::Architectures { "$2"; }; Acquire::Languages "none";
	END
	apt-get -c apt.conf -qq update
	image=$(apt-cache -c apt.conf depends "linux-image-$3" | awk '/Depends: linux-(image|binary|modules)/ { print $2 }')
	apt-get -c apt.conf -qq download $image busybox-static
	rm -rf "$4.tmp" && mkdir -p "$4.tmp"
	for deb in *.deb; do dpkg-deb --extract "$deb" "$4.tmp" && rm "$deb"; done
	mv "$4.tmp" "$4"
)

# pack ARCH DIR writes the guest's whole root filesystem.
pack() (
	export CGO_ENABLED=0 GOARCH=$1
	root=$work/root
	rm -rf "$root" && mkdir -p "$root"/{bin,modules,tests}
	cp "$repo/ci/kernels/guest.sh" "$root/init"
	find "$2" -path '*/bin/busybox' -exec cp {} "$root/bin" \;
	find "$2" -regextype egrep -regex '.*/(nvme[-a-z]*|ext4|jbd2|mbcache|xfs|(lib)?crc[-_a-z0-9]*|t10-pi)\.ko(\.xz)?' -exec cp {} "$root/modules" \;
	go build -C "$repo" -ldflags=-s -o "$root/bin/millrace" ./cmd/millrace
	go test -C "$repo" -c -vet=off -ldflags=-s -o "$root/tests" ./netio ./netio/uring ./netio/internal/osfs
	go test -C "$repo/ci" -c -vet=off -ldflags=-s -o "$root/tests" ./process
	cd "$root" && find . | cpio --quiet -o -H newc >"$work/initrd"
)

# boot ARCH DIR FILESYSTEM gives the guest an NVMe disk with sectors of 4 KiB.
boot() {
	rm -f "$work/disk" && truncate -s 4G "$work/disk"
	case $3 in
	ext4) mkfs.ext4 -q -b 4096 "$work/disk" ;;
	xfs) mkfs.xfs -q -s size=4096 "$work/disk" ;;
	esac
	case $1 in
	amd64) machine=(qemu-system-x86_64 -M q35 -cpu Westmere) console=ttyS0 ;;
	arm64) machine=(qemu-system-aarch64 -M virt -cpu neoverse-n1) console=ttyAMA0 ;;
	esac
	timeout --foreground 30m "${machine[@]}" -accel tcg -smp 2 -m 2G -nodefaults -nic none -display none -serial stdio -no-reboot \
		-kernel "$2"/boot/vmlinuz-* -initrd "$work/initrd" -append "console=$console quiet panic=-1 filesystem=$3 parts=${PARTS:-all} run=${RUN:-.}" \
		-drive "file=$work/disk,format=raw,if=none,id=disk,cache=unsafe" \
		-device nvme,drive=disk,serial=millrace,logical_block_size=4096,physical_block_size=4096 </dev/null | tee "$work/console"
}

failed=()
for machine; do
	IFS=/ read -r suite flavour filesystem <<<"$machine"
	if [[ ! $filesystem =~ ^(ext4|xfs)$ || ! $flavour =~ (amd64|arm64) ]]; then
		echo "$machine is not like bookworm/cloud-amd64/ext4 or trixie/arm64-16k/xfs." >&2
		exit 2
	fi
	arch=${BASH_REMATCH[1]} kernel=$cache/$suite-$flavour
	echo "== $machine"
	[ -d "$kernel" ] || unpack "$suite" "$arch" "$flavour" "$kernel"
	pack "$arch" "$kernel"
	boot "$arch" "$kernel" "$filesystem" && grep -q '^guest: all passed' "$work/console" || failed+=("$machine")
done
[ ${#failed[@]} = 0 ] || { echo "Failed on ${failed[*]}." >&2; exit 1; }
