package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"millrace/broker"
	"millrace/tools/cli/display"
)

const (
	useExt4 = "put the directory on ext4 or XFS, on a local disk"
	// A partition takes a directory, and each of its segments two or three files.
	leastInodes, ampleInodes = 100, 10_000
	// slowSync is more than any flash device should take, and about what a spinning disk does.
	slowSync = 10 * time.Millisecond
)

// neededSpace is what a new directory takes before its first record. A journal whose size is not set fits itself to the disk.
func neededSpace(node broker.Config) int64 {
	limits := node.Settings.Node()
	return limits.ReserveBytes + int64(node.Shards)*limits.JournalBytes
}

// judgeDisk also takes the directories that came before d.
func judgeDisk(d disk, earlier []disk) []finding {
	findings := []finding{judgeAccess(d)}
	if d.err == nil {
		findings = append(findings, judgeFilesystem(d.mount.kind))
		findings = append(findings, judgeOptions(d.mount)...)
		findings = append(findings, judgeSpace(d), judgeInodes(d), judgeSharing(d, earlier), judgeWriteCache(d.device.writeCache))
	}
	if d.tried {
		findings = append(findings, judgeFallocate(d.fallocate), judgeDirect(d.direct), judgeSyncs(d.syncs, d.syncErr))
	}
	for i := range findings {
		findings[i].Dir = d.dir
	}
	return findings
}

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

func judgeAccess(d disk) finding {
	const check = "permissions"
	switch err := cmp.Or(d.err, d.unusable); {
	case errors.Is(err, unix.EROFS):
		return bad(fail, check, "the filesystem is read-only", "mount it read-write; if the kernel made it read-only, see dmesg for the disk's errors")
	case isFull(err):
		return bad(fail, check, "no file can be made: "+err.Error(), "free some space")
	case errors.Is(err, unix.EACCES) && d.probed != d.dir:
		return bad(fail, check, "it does not exist, and this user cannot create it in "+d.probed, "as root, run "+display.Command("install", "-d", "-m", "750", "-o", "USER", d.dir)+" for the node's user")
	case errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM):
		return bad(fail, check, err.Error(), "run this as the node's user, or as root run "+display.Command("chown", "-R", "USER:", d.dir))
	case err != nil:
		return bad(fail, check, err.Error(), "name a directory on a disk that works")
	case d.probed != d.dir:
		return good(check, "it does not exist yet, and can be created; the checks below are of "+d.probed)
	case d.mode&0o002 != 0:
		return bad(warn, check, "any user may add or replace files", "run "+display.Command("chmod", "750", d.dir))
	}
	return good(check, "this user can read and write it")
}

func judgeFilesystem(kind string) finding {
	const check = "filesystem"
	switch family, _, _ := strings.Cut(kind, "."); family {
	case "ext4", "xfs":
		return good(check, kind)
	case "tmpfs", "ramfs":
		return bad(fail, check, kind+" is memory, so a reboot loses every acknowledged record", useExt4)
	case "vfat", "exfat", "msdos":
		return bad(fail, check, kind+" does not survive a power cut", useExt4)
	case "btrfs", "zfs", "bcachefs", "f2fs":
		return bad(warn, check, kind+" copies on write, so syncs cost more, and a full disk can fail a write into space that was allocated", useExt4)
	case "nfs", "nfs4", "cifs", "smb3", "9p", "virtiofs", "ceph", "fuse", "fuseblk":
		return bad(warn, check, kind+" leaves syncs and locks to a server, which may not honour them", useExt4)
	case "overlay":
		return bad(warn, check, "overlay is a container's own layer, which goes when the container does", "mount a volume there")
	}
	return bad(warn, check, cmp.Or(kind, "an unknown filesystem")+" has not been tested", useExt4)
}

var riskyOptions = []struct {
	names  []string
	status status
	risk   string
}{
	{[]string{"nobarrier", "barrier=0", "volatile", "fsync=volatile", "fsync_mode=nobarrier"}, fail, "lets a sync return before the data is safe, so a power cut loses acknowledged records"},
	{[]string{"data=writeback"}, warn, "can leave other files' old bytes in a segment after a power cut"},
	{[]string{"data=journal"}, warn, "writes every byte twice, and turns O_DIRECT off"},
	{[]string{"sync"}, warn, "makes every write wait for the disk"},
	{[]string{"discard"}, warn, "can stall syncs while segments are deleted; fstrim.timer does the same job"},
}

func judgeOptions(m mount) (findings []finding) {
	const check = "mount options"
	for _, option := range m.options {
		for _, r := range riskyOptions {
			if slices.Contains(r.names, option) {
				findings = append(findings, bad(r.status, check, option+" "+r.risk, fmt.Sprintf("mount %s without %s, and change /etc/fstab to match", m.point, option)))
			}
		}
	}
	if len(findings) == 0 {
		return []finding{good(check, "none is risky")}
	}
	return findings
}

func judgeSpace(d disk) finding {
	const check, fix = "space", "free some, grow the filesystem, or lower retention"
	found := fmt.Sprintf("%s free of %s", display.Size(d.free), display.Size(d.total))
	switch {
	case !d.formatted && d.free < d.needed:
		return bad(fail, check, fmt.Sprintf("%s, and the reserve and the journals take %s", found, display.Size(d.needed)), "use a larger disk, or lower disk.reserve.bytes and journal.bytes")
	case d.free < 1<<20:
		return bad(fail, check, found+", so the node refuses records", fix)
	case d.free < d.total/10:
		return bad(warn, check, found, fix)
	}
	return good(check, found)
}

func judgeInodes(d disk) finding {
	const check, fix = "inodes", "delete unneeded files, raise segment.bytes, or make the filesystem with more inodes"
	found := fmt.Sprintf("%d free of %d", d.freeInodes, d.inodes)
	switch {
	case d.inodes == 0:
		return good(check, "made as needed")
	case d.freeInodes < leastInodes:
		return bad(fail, check, found, fix)
	case d.freeInodes < ampleInodes:
		return bad(warn, check, found, fix)
	}
	return good(check, found)
}

func judgeSharing(d disk, earlier []disk) finding {
	const check, fix = "device", "give each disk one directory; if one is meant to be mounted here, mount it"
	for _, other := range earlier {
		shared := slices.IndexFunc(d.device.disks, func(name string) bool { return slices.Contains(other.device.disks, name) })
		switch {
		case other.err != nil:
		case other.device.number == d.device.number:
			return bad(warn, check, "the same filesystem as "+other.dir+", so they fill and fail together", fix)
		case shared >= 0:
			return bad(warn, check, fmt.Sprintf("%s also holds %s, so they fail together, and wait for each other's syncs", d.device.disks[shared], other.dir), fix)
		}
	}
	return good(check, cmp.Or(strings.Join(d.device.disks, ", "), "no block device"))
}

// judgeWriteCache has nothing to fault: either mode is safe if the device tells the truth, which only cutting its power shows.
func judgeWriteCache(mode string) finding {
	const check = "write cache"
	switch mode {
	case "write back":
		return good(check, "write back, so each sync flushes it")
	case "write through":
		return good(check, "write through, so syncs send no flush; that is safe if the device has no cache, or one that outlasts a power cut")
	}
	return good(check, "the device does not say")
}

func judgeFallocate(err error) finding {
	const check = "fallocate"
	switch {
	case err == nil:
		return good(check, "supported")
	case isFull(err):
		return bad(fail, check, err.Error(), "free some space")
	}
	return bad(warn, check, fmt.Sprintf("unsupported (%v), so a full disk takes the directory offline instead of refusing records", err), useExt4)
}

func judgeDirect(err error) finding {
	const check = "O_DIRECT"
	if err != nil && !isFull(err) {
		return bad(warn, check, fmt.Sprintf("unsupported (%v), so commits go through the page cache, which is as durable but slower", err), useExt4)
	}
	return good(check, "supported")
}

func judgeSyncs(sorted []time.Duration, err error) finding {
	const check = "sync latency"
	if err != nil {
		return bad(fail, check, "a durable write failed: "+err.Error(), "free some space if the disk is full; otherwise see dmesg, and check the device")
	}
	median, worst := sorted[len(sorted)/2], sorted[len(sorted)-1]
	found := fmt.Sprintf("median %v, worst %v, of %d writes of 4 KiB", median.Round(time.Microsecond), worst.Round(time.Microsecond), len(sorted))
	if median > slowSync {
		return bad(warn, check, found+"; every acknowledgement waits at least that long", "use flash with power-loss protection, or move other work off this disk")
	}
	return good(check, found)
}
