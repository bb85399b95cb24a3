#!/bin/busybox sh
# The first process of a machine that run.sh boots. The kernel's command line sets $filesystem, $parts and $run.
/bin/busybox --install -s /bin
set -o pipefail
export PATH=/bin TMPDIR=/disk
mkdir -p /proc /sys /dev /disk /lib/modules
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
ip link set lo up

mv /modules "/lib/modules/$(uname -r)"
find /lib/modules -name '*.xz' -exec unxz {} +
depmod
for module in crc32c_generic crct10dif_generic crc64_rocksoft_generic nvme "$filesystem"; do
	modprobe -q $module # Some are built in.
done
for _ in $(seq 60); do [ -b /dev/nvme0n1 ] || sleep 1; done
mount -t "$filesystem" /dev/nvme0n1 /disk || poweroff -f
chmod 1777 /disk
echo "guest: Linux $(uname -rm), $(awk '/KernelPageSize/ { print $2, $3; exit }' /proc/self/smaps) pages, $filesystem"

# progress prints results and complaints as they come, which grep would buffer.
progress() {
	while IFS= read -r line; do
		case $line in '--- '* | *'--- FAIL'* | *_test.go:*) echo "$line" ;; esac
	done
}

verdict="all passed"
check() {
	began=$(date +%s)
	if "$@" 2>&1 | tee /output | progress; then
		echo "ok   $* ($(grep -c -- '--- PASS' /output) passed, $(grep -c -- '--- SKIP' /output) skipped, $(($(date +%s) - began))s)"
	else
		grep -v -e '^=== ' -e '--- PASS' /output | tail -n 80
		echo "FAIL $*"
		verdict=failed
	fi
}

# The tests skip a ring that does not open, so ask for it where it should.
backends=portable
if [ "$(printf '5.19\n%s\n' "$(uname -r)" | sort -V | head -n 1)" = 5.19 ]; then
	backends='uring|portable'
	export MILLRACE_IO=uring
fi
check millrace doctor --data-dir /disk/doctor
cat /output
unset MILLRACE_IO

part() {
	name=$1 && shift
	case ,$parts, in ,all, | *,$name,*) check "/tests/$name.test" -test.v -test.run "${run:-.}" "$@" ;; esac
}
part osfs
part uring
part process -binary /bin/millrace -acks 500 -test.run "LosesNothing/($backends)"
part netio -test.skip "TLS|Handshakes|/simio"
echo "guest: $verdict"
poweroff -f
