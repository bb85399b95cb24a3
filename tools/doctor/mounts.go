package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A mount is a line of mountinfo. Its options are the mount's and the filesystem's together.
type mount struct {
	point, kind string
	options     []string
}

var unescapeMount = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// findMount returns the mount that holds a path without symbolic links. Of two at one point, the later counts.
func findMount(mountinfo, path string) (found mount) {
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		own, shared := strings.Fields(before), strings.Split(strings.TrimSpace(after), " ")
		if len(own) < 6 || len(shared) < 3 {
			continue
		}
		point := unescapeMount.Replace(own[4])
		if len(point) >= len(found.point) && strings.HasPrefix(path+"/", strings.TrimSuffix(point, "/")+"/") {
			found = mount{point, shared[0], strings.Split(own[5]+","+shared[2], ",")}
		}
	}
	return found
}

// A device is what lies under a filesystem.
type device struct {
	number uint64
	// disks are the whole disks below any partitions, volumes and arrays. There are none for a filesystem without a block device.
	disks []string
	// writeCache is as the kernel sees the device: "write back", "write through" or unknown.
	writeCache string
}

func findDevice(sysfs string, number uint64) device {
	d := device{number: number}
	dir, err := filepath.EvalSymlinks(fmt.Sprintf("%s/dev/block/%d:%d", sysfs, unix.Major(number), unix.Minor(number)))
	if err == nil {
		mode, _ := os.ReadFile(filepath.Join(wholeDisk(dir), "queue/write_cache")) // Not every device says.
		d.disks, d.writeCache = disksUnder(dir), strings.TrimSpace(string(mode))
	}
	return d
}

func wholeDisk(dir string) string {
	if _, err := os.Stat(filepath.Join(dir, "partition")); err == nil {
		return filepath.Dir(dir)
	}
	return dir
}

func disksUnder(dir string) (disks []string) {
	dir = wholeDisk(dir)
	lower, _ := os.ReadDir(filepath.Join(dir, "slaves")) // A plain disk may lack it.
	for _, entry := range lower {
		if below, err := filepath.EvalSymlinks(filepath.Join(dir, "slaves", entry.Name())); err == nil {
			disks = append(disks, disksUnder(below)...)
		}
	}
	if len(disks) == 0 {
		return []string{filepath.Base(dir)}
	}
	slices.Sort(disks)
	return slices.Compact(disks)
}
