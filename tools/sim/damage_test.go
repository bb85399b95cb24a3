package sim_test

import (
	"bytes"
	"errors"
	"maps"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/tools/sim"
)

func wantUntouched(t *testing.T, b *sim.Broker, before map[string]string) {
	t.Helper()
	after := b.Contents()
	for file, contents := range before {
		if now, ok := after[file]; !ok || now != contents {
			t.Fatalf("%s was changed or removed", file)
		}
	}
}

func wantOffline(t *testing.T, c *sim.Cluster, p *sim.Partition) {
	t.Helper()
	wantErr(t, "a fetch", p.Fetch(0).Err, kerr.KafkaStorageError)
	wantErr(t, "a produce", produceErr(p, c.Value(10)), kerr.KafkaStorageError)
	want(t, "the operator is told", c.Logged(p.String()+" is offline"), true)
}

// Damage that recovery reads, below the end that the journal says was durable.
func TestDamageBelowTheDurableEndTakesOnlyItsPartitionOffline(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: bypassAll})
	b, partitions := c.Broker(), c.CreateTopic("orders", 2).Partitions
	hurt, other := partitions[0], partitions[1]
	values := fill(c, hurt, 3, 1000)
	other.Produce(sim.AcksAll, "a")
	c.RunFor(time.Second)
	b.PowerCut()
	segment := hurt.Segments()[0]
	whole := b.ReadFile(segment)
	b.FlipBit(segment, bytes.Index(whole, []byte(values[1])))
	files := b.Contents(segment)

	for _, ending := range endings {
		b.Start()
		wantOffline(t, c, hurt)
		other.Produce(sim.AcksAll, ending.name)
		other.Verify()
		ending.end(b)
		wantUntouched(t, b, files)
	}

	b.WriteFile(segment, whole)
	b.Start()
	hurt.WantOnEveryReplica(values...)
}

// Old data is not read at a start, and sendfile checks nothing. Whichever bit is
// flipped, the broker or the client must notice.
func TestFlippedBitInOldDataIsNeverServedAsValid(t *testing.T) {
	sim.Seeds(t, 60, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed})
		b, partitions := c.Broker(), c.CreateTopic("orders", 2, sim.Settings{"internal.segment.bytes": "400"}).Partitions
		hurt, other := partitions[0], partitions[1]
		values := fill(c, hurt, 10, 20)
		b.Stop()
		segment := pick(c.Rand(), hurt.Segments()...)
		pos := c.Rand().IntN(len(b.ReadFile(segment)))
		b.FlipBit(segment, pos)
		files := b.Contents("orders-0", ".log")

		b.Start()
		read := readUntilRefused(t, hurt)
		// The leader epoch is outside the CRC, and no part of a record.
		const batchSize, epochAt = 88, 12
		if inEpoch := pos%batchSize >= epochAt && pos%batchSize < epochAt+4; read == len(values) && !inEpoch {
			t.Fatalf("nobody noticed the damage at byte %d", pos)
		}
		other.Produce(sim.AcksAll, "a")
		other.Verify()
		cutAndRestart(b)
		wantUntouched(t, b, files)
	})
}

// readUntilRefused counts the records that can be read. The history checks each.
func readUntilRefused(t *testing.T, p *sim.Partition) (read int) {
	for {
		f := p.Fetch(int64(read))
		if f.Err != nil && !errors.Is(f.Err, kerr.KafkaStorageError) && !errors.Is(f.Err, sim.ErrCorrupt) {
			t.Fatalf("a fetch at offset %d got %v", read, f.Err)
		}
		if read += len(f.Records); f.Err != nil || len(f.Records) == 0 {
			return read
		}
	}
}

func shorten(b *sim.Broker, segment string) { b.WriteFile(segment, b.ReadFile(segment)[:100]) }

// A start opens no sealed segment, so one that is short is found by its first reader.
func TestShortSealedSegmentIsFoundBeforeAnyOfItIsServed(t *testing.T) {
	c := sim.New(t, sim.Config{})
	b, p := c.Broker(), c.CreatePartition("orders", sim.Settings{"internal.segment.bytes": "400"})
	fill(c, p, 10, 20) // Four batches to a segment; the first of each outlasts the cut.
	b.Stop()
	shorten(b, p.Segments()[1])
	files := b.Contents("/logs/", ".log")

	b.Start()
	want(t, "records served", readUntilRefused(t, p), 4)
	wantOffline(t, c, p)
	wantUntouched(t, b, files)
}

func TestMissingOrShortSegmentTakesItsPartitionOffline(t *testing.T) {
	for name, damage := range map[string]func(*sim.Broker, []string){
		"first missing": func(b *sim.Broker, segments []string) { b.RemoveFile(segments[0]) },
		"last missing":  func(b *sim.Broker, segments []string) { b.RemoveFile(segments[len(segments)-1]) },
		"first short":   func(b *sim.Broker, segments []string) { shorten(b, segments[0]) },
		"last short":    func(b *sim.Broker, segments []string) { shorten(b, segments[len(segments)-1]) },
	} {
		for _, ending := range endings {
			t.Run(name+" after "+ending.name, func(t *testing.T) {
				c := sim.New(t, sim.Config{})
				b, p := c.Broker(), c.CreatePartition("orders", tinySegments)
				fill(c, p, 8, 1500)
				ending.restart(b)
				ending.end(b)
				damage(b, p.Segments())
				files := b.Contents("/logs/", ".log")

				b.Start()
				wantOffline(t, c, p)
				wantUntouched(t, b, files)
				p.Topic().Delete()
				c.RunUntil("the files to go", func() bool { return len(p.Segments()) == 0 })
			})
		}
	}
}

// The metadata's last write, if it is damaged, is cut as unfinished. It may be the one
// that put the replica on record, which must not make the only copy look like a leftover.
func TestDamagedLogIsKeptThoughTheMetadataForgotIt(t *testing.T) {
	c := sim.New(t, sim.Config{})
	b, p := c.Broker(), c.CreatePartition("orders")
	metadata := b.Files("/metadata.log")[0]
	early := b.ReadFile(metadata)
	values := fill(c, p, 3, 1000)
	b.Stop()
	b.WriteFile(metadata, early)
	segment := p.Segments()[0]
	whole := b.ReadFile(segment)
	shorten(b, segment)
	files := b.Contents(segment)

	b.Start()
	c.RunFor(time.Minute)
	wantUntouched(t, b, files)
	wantOffline(t, c, p)

	b.Stop()
	b.WriteFile(segment, whole)
	b.Start()
	c.RunFor(time.Second)
	p.WantOnEveryReplica(values...)
}

// Whichever file describes the data, damage to it must cost none of the data: the
// broker refuses to start, or serves everything.
func TestDamagedBookkeepingDeletesNoData(t *testing.T) {
	for _, part := range []string{"/metadata/", "/checkpoints/", "/identity"} {
		t.Run(strings.Trim(part, "/"), func(t *testing.T) {
			sim.Seeds(t, 24, func(t *testing.T, seed uint64) { damageBookkeeping(t, seed, part) })
		})
	}
}

func damageBookkeeping(t *testing.T, seed uint64, part string) {
	c := sim.New(t, sim.Config{Seed: seed, Settings: busySettings})
	b := c.Broker()
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		fill(c, c.CreatePartition(name), 2, 100)
	}
	b.Stop()
	file := pick(c.Rand(), b.Files(part)...)
	whole, data := b.ReadFile(file), b.Contents("/logs/", ".log")
	switch how := c.Rand().IntN(4); {
	case how == 0 || len(whole) == 0:
		b.RemoveFile(file)
	case how == 1:
		b.WriteFile(file, whole[:c.Rand().IntN(len(whole))])
	default:
		b.FlipBit(file, c.Rand().IntN(len(whole)))
	}

	err := b.TryStart()
	if err == nil {
		c.RunFor(10 * time.Minute)
		b.Stop()
	}
	wantUntouched(t, b, data)
	if err != nil {
		wantMessage(t, err, "/disk1/data")
		b.WriteFile(file, whole)
		b.Start()
		c.Verify()
	}
}

func TestEmptyDataDirectoryIsNotFormatted(t *testing.T) {
	for _, disk := range []string{"/disk1", "/disk2"} {
		c := sim.New(t, sim.Config{Dirs: 2})
		b := c.Broker()
		for _, p := range c.CreateTopic("orders", 4).Partitions {
			p.Produce(sim.AcksAll, "a")
		}
		b.Stop()
		fsys := b.FS()
		wantErr(t, "unmounting", errors.Join(fsys.Rename(disk+"/data", "/unmounted"), fsys.Mkdir(disk+"/data")), nil)
		before := b.Contents()

		if disk == "/disk1" { // It holds the metadata.
			wantMessage(t, b.TryStart(), disk+"/data")
			want(t, "the disks are unchanged", maps.Equal(b.Contents(), before), true)
		} else {
			b.Start()
			b.Stop()
			want(t, "the operator is told", c.Logged(disk+"/data is offline"), true)
			want(t, "files in the mount point", len(b.Files(disk+"/")), 0)
		}

		wantErr(t, "mounting", fsys.Rename("/unmounted", disk+"/data"), nil)
		b.Start()
		c.Verify()
	}
}

func TestUnknownFilesAreLeftAlone(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: busySettings})
	b, p := c.Broker(), c.CreatePartition("orders", tinySegments, sim.Settings{"retention.ms": "1000"})
	fill(c, p, 6, 1500)
	b.Stop()
	home := path.Dir(p.Segments()[0])
	strangers := map[string]string{
		"/disk1/data/lost+found/inode": "a",
		home + "/notes.txt":            "b",
		"/disk1/data/logs/other-0-AAAAAAAAAAAAAAAAAAAAAQ/" + path.Base(p.Segments()[0]): string(b.ReadFile(p.Segments()[0])),
	}
	for file, contents := range strangers {
		b.WriteFile(file, []byte(contents))
	}
	b.Start()
	for _, ending := range endings {
		c.RunFor(time.Minute)
		ending.restart(b)
	}
	wantUntouched(t, b, strangers)
}

func TestIndexesAreRebuilt(t *testing.T) {
	for name, damage := range map[string]func(*sim.Cluster, string){
		"intact":  func(*sim.Cluster, string) {},
		"deleted": func(c *sim.Cluster, file string) { c.Broker().RemoveFile(file) },
		"emptied": func(c *sim.Cluster, file string) { c.Broker().WriteFile(file, nil) },
		"torn": func(c *sim.Cluster, file string) {
			data := c.Broker().ReadFile(file)
			c.Broker().WriteFile(file, data[:len(data)-1])
		},
		"flipped": func(c *sim.Cluster, file string) {
			c.Broker().FlipBit(file, c.Rand().IntN(len(c.Broker().ReadFile(file))))
		},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Seeds(t, 2, func(t *testing.T, seed uint64) {
				c := sim.New(t, sim.Config{Seed: seed})
				b, p := c.Broker(), timeline(c)
				b.Stop()
				want(t, "there are indexes", len(b.Files(".index")) > 1, true)
				for _, file := range b.Files(".index") {
					damage(c, file)
				}
				b.Start()
				wantSeeks(t, c, p)
			})
		})
	}
}

// Where the rebuild starts must not depend on where the seek that noticed was aimed.
func TestIndexWithATornEndIsRebuiltWhole(t *testing.T) {
	c := sim.New(t, sim.Config{})
	b, p := c.Broker(), c.CreatePartition("orders")
	values := fill(c, p, 8, 70_000) // Each has an entry.
	b.Stop()
	index := b.Files(".index")[0]
	whole := b.ReadFile(index)
	for offset := range values {
		b.WriteFile(index, whole[:len(whole)-1])
		b.Start()
		wantErr(t, "the fetch", p.Fetch(int64(offset)).Err, nil)
		b.Stop()
		want(t, "the index is as it was", bytes.Equal(b.ReadFile(index), whole), true)
	}
}

// Only a record that says so deletes a topic's files, and not the lack of one.
func TestLogOfATopicThatTheMetadataLacksIsKept(t *testing.T) {
	c := sim.New(t, sim.Config{})
	b := c.Broker()
	metadata := b.Files("/metadata.log")[0]
	early := b.ReadFile(metadata)
	fill(c, c.CreatePartition("orders"), 3, 1000)
	b.Stop()
	b.WriteFile(metadata, early)
	files := b.Contents("/logs/", ".log")

	b.Start()
	c.RunFor(10 * time.Minute)
	wantErr(t, "what Metadata says", kerr.ErrorForCode(c.Describe("orders").ErrorCode), kerr.UnknownTopicOrPartition)
	b.Stop()
	wantUntouched(t, b, files)
}
