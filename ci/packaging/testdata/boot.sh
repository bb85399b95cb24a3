#!/bin/sh
# Usage: boot.sh DIR PACKAGES
# Runs as pid 1 of new namespaces, in a cgroup of its own. It builds a throwaway root
# and becomes its systemd. DIR/var is that machine's /var, and DIR/disk its /mnt/disk.
set -eu
[ $$ = 1 ] || { echo "boot.sh must be the first process of its namespaces" >&2; exit 1; }
dir=$1 packages=$2 root=$1/root

mount --make-rprivate /
mkdir -p "$root" "$dir/disk" "$dir/var/lib/dpkg" "$dir/var/log" "$dir/var/tmp"
mount -t tmpfs -o mode=755 root "$root"
cd "$root"
mkdir -p dev etc mnt/disk packages proc root run sys tmp usr var
for name in bin lib lib64 sbin; do ln -s "usr/$name" "$name"; done
mount --bind "$dir/var" var
mount --bind "$dir/disk" mnt/disk
mount --bind -o ro "$packages" packages
ln -s /run var/run

# The host's programs and package database, under layers that take every write.
for path in etc usr var/lib/dpkg; do
	mkdir -p ".layers/$path/upper" ".layers/$path/work"
	mount -t overlay -o "lowerdir=/$path,upperdir=.layers/$path/upper,workdir=.layers/$path/work" overlay "$path"
done
rm -f usr/sbin/policy-rc.d etc/fstab etc/machine-id etc/dpkg/dpkg.cfg.d/*
touch etc/machine-id

# None of the host's units, but for the journal.
for path in etc/systemd usr/local/lib/systemd usr/lib/systemd/system usr/lib/systemd/system-generators; do
	[ ! -d "$path" ] || mount -t tmpfs -o mode=755 empty "$path"
done
units=usr/lib/systemd/system
cp "/$units/systemd-journald.service" "/$units/systemd-journald.socket" "$units"
for target in sysinit basic multi-user; do
	printf '[Unit]\nWants=systemd-journald.service\n' >"$units/$target.target"
done

# No devices, and no way to change the kernel.
mount -t tmpfs -o mode=755 dev dev
for device in null zero full random urandom tty; do cp -a "/dev/$device" dev; done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 run run
chmod 1777 tmp var/tmp

mkdir .host
pivot_root . .host
umount -l /.host
exec env -i container=millrace-test setpriv \
	--bounding-set -sys_boot,-sys_module,-sys_rawio,-sys_time,-syslog,-audit_control,-audit_read,-mac_admin,-wake_alarm \
	/usr/lib/systemd/systemd --unit=multi-user.target
