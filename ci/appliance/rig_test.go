package appliance

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"millrace/ci/disk"
	"millrace/ci/node"
	"millrace/ci/traffic"
)

// smallest is each filesystem's size here. mkfs.xfs makes nothing below 300 MiB.
var smallest = map[string]int64{"ext4": 256 << 20, "xfs": 300 << 20}

func newDisk(t *testing.T, filesystem string) *disk.Disk {
	return disk.New(t, filesystem, smallest[filesystem])
}

// A trio is three nodes under traffic, on both filesystems.
type trio struct {
	*node.Cluster
	clients *traffic.Traffic
	disks   map[int32][]*disk.Disk // By node.
}

const partitions = 6

func startTrio(t *testing.T, disksEach int, args ...string) *trio {
	c := &trio{disks: map[int32][]*disk.Disk{}}
	var configs []node.Config
	for id := int32(1); id <= 3; id++ {
		cfg := node.Config{Args: append([]string{"--shards", "2", "--set", "offsets.topic.num.partitions=4"}, args...)}
		for i := range disksEach {
			d := newDisk(t, disk.Filesystems[int(id)%len(disk.Filesystems)])
			if c.disks[id] = append(c.disks[id], d); i == 0 {
				cfg.DataDir = d.DataDir()
			} else {
				cfg.Args = append(cfg.Args, "--data-dir", d.DataDir())
			}
		}
		configs = append(configs, cfg)
	}
	c.Cluster = node.NewCluster(t, configs...)
	c.Start()
	c.clients = traffic.Start(t, c.Cluster, traffic.Config{
		Topics:    []traffic.Topic{{Name: "kept", Partitions: partitions, Replicas: 3}},
		Producers: slices.Repeat([]traffic.Client{traffic.FranzGo}, 2),
		Interval:  4 * time.Millisecond,
	})
	return c
}

// finish fails unless every replica has all that was acknowledged.
func (c *trio) finish(t *testing.T) {
	t.Log(c.clients.Finish(10))
	c.Stop()
}

func awaitOutput(t *testing.T, n *node.Node, text string) {
	t.Helper()
	node.Await(t, "the broker to say "+text, func() bool { return strings.Contains(n.Output(), text) })
}

// segments lists the files of the partitions that match a pattern, oldest first.
func segments(t *testing.T, d *disk.Disk, partition string) []string {
	files, err := filepath.Glob(filepath.Join(d.DataDir(), "logs", partition+"-*", "*.log"))
	node.Check(t, err)
	return files
}

// awaitOldest returns a partition's first segment once that has so many bytes.
func awaitOldest(t *testing.T, d *disk.Disk, partition string, size int64) (path string) {
	node.Await(t, partition+" to reach its file", func() bool {
		files := segments(t, d, partition)
		if len(files) == 0 {
			return false
		}
		path = files[0]
		info, err := os.Stat(path)
		return err == nil && info.Size() >= size
	})
	return path
}
