#!/usr/bin/env bash
# Usage: need.sh PROGRAM...
# Installs those that are missing from Debian's packages, or says how to.
set -euo pipefail

declare -A package=(
	[adduser]=adduser
	[chromium]=chromium
	[cpio]=cpio
	[curl]=curl
	[dpkg-deb]=dpkg
	[fsfreeze]=util-linux
	[gcc]=gcc
	[git]=git
	[ip]=iproute2
	[javac]=default-jdk-headless
	[kcat]=kcat
	[mkfs.ext4]=e2fsprogs
	[mkfs.xfs]=xfsprogs
	[mount]=mount
	[mvn]=maven
	[node]=nodejs
	[npm]=npm
	[nsenter]=util-linux
	[prlimit]=util-linux
	[prometheus]=prometheus
	[promtool]=prometheus
	[python3]=python3-venv
	[qemu-system-aarch64]=qemu-system-arm
	[qemu-system-x86_64]=qemu-system-x86
	[runc]=runc
	[setpriv]=util-linux
	[strace]=strace
	[systemd-analyze]=systemd
	[unshare]=util-linux
)

missing=()
for program; do
	command -v "$program" >/dev/null || missing+=("${package[$program]}")
done
[ ${#missing[@]} -gt 0 ] || exit 0

if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
	echo "Some programs are missing. On Debian: sudo apt-get install ${missing[*]}" >&2
	exit 1
fi
exec 9</var/lib/apt && flock 9 # Targets may run side by side.
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
