package sim_test

import (
	"fmt"
	"path"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/netio/simio"
	"millrace/tools/sim"
)

var scrubbing = sim.Settings{"log.scrubber.interval.ms": "2000", "checkpoint.interval.ms": "500"}

const damagedOrders = "orders-0 is damaged"

func awaitLogged(c *sim.Cluster, text string) {
	c.RunUntil("the log to say "+text, func() bool { return c.Logged(text) })
}

func rot(t *testing.T, b *sim.Broker, file string, pos int) {
	t.Helper()
	wantErr(t, "flipping a bit", b.Rot(file, int64(pos), 4), nil)
}

// The batches here have 88 bytes, four to a segment, and the last segment is not sealed.
func TestScrubberFindsAnyFlippedBitThatNobodyReads(t *testing.T) {
	for pos := range 2 * 88 {
		c := sim.New(t, sim.Config{Seed: uint64(pos), Shards: 1, Settings: scrubbing})
		b, p := c.Broker(), c.CreatePartition("orders", sim.Settings{"internal.segment.bytes": "400"})
		fill(c, p, 6, 20)
		c.RunFor(time.Second)
		rot(t, b, p.Segments()[pos/88], pos%88+88*c.Rand().IntN(2))
		if !c.Within(5*time.Second, func() bool { return c.Logged(damagedOrders) }) {
			t.Fatalf("nobody noticed the damage at byte %d", pos)
		}
	}
}

func TestOnlyCopyWithABlemishServesAllElseAndKeepsItsFiles(t *testing.T) {
	for _, ending := range endings {
		c := sim.New(t, sim.Config{Settings: scrubbing})
		b, p := c.Broker(), c.CreatePartition("orders")
		fill(c, p, 3, 20)
		fill(c, p, 2, 400_000) // Larger than a step.
		c.RunFor(time.Second)
		rot(t, b, p.Segments()[0], 2*88+70)
		awaitLogged(c, damagedOrders)
		want(t, "the operator is told what to do", c.Logged("millrace inspect"), true)
		files := b.Contents("orders-0", ".log")

		ending.restart(b)
		c.RunFor(100 * time.Millisecond) // The pass goes on where the damage is.
		want(t, "records before the damage", len(p.Fetch(0).Records), 2)
		wantErr(t, "a fetch of the damaged batch", p.Fetch(2).Err, kerr.KafkaStorageError)
		want(t, "the first offset after it", p.Fetch(3).Records[0].Offset, 3)
		wantUntouched(t, b, files)
		p.Produce(sim.AcksAll, "a")

		_, err := p.DeleteRecords(3)
		wantErr(t, "deleting past the damage", err, nil)
		c.RunFor(5 * time.Second)
		c.Verify()
		rot(t, b, p.Segments()[0], 700_000)
		awaitLogged(c, "(offset 4)")
	}
}

// A seek walks the headers from an index entry on, and some way past its goal.
func TestSeeksAroundAKnownBadHeaderLeaveTheOnlyCopyOnline(t *testing.T) {
	const size, bad = 10_072, 2 // Of each batch. The eighth has an index entry.
	c := sim.New(t, sim.Config{Settings: scrubbing})
	b, p := c.Broker(), c.CreatePartition("orders")
	fill(c, p, 10, 10_000)
	b.Stop()
	want(t, "the segment's size", len(b.ReadFile(p.Segments()[0])), 10*size)
	rot(t, b, p.Segments()[0], bad*size+3)
	b.Start()
	awaitLogged(c, damagedOrders)

	want(t, "records before the damage", len(p.Fetch(0).Records), bad)
	wantErr(t, "a fetch of the damaged batch", p.Fetch(bad).Err, kerr.KafkaStorageError)
	wantErr(t, "a fetch of one that only its header leads to", p.Fetch(bad+1).Err, kerr.KafkaStorageError)
	want(t, "records from the next index entry on", len(p.Fetch(7).Records), 3)
	p.Produce(sim.AcksAll, "a")

	_, err := p.DeleteRecords(7)
	wantErr(t, "deleting past the damage", err, nil)
	c.RunFor(5 * time.Second)
	c.Verify()
}

func TestScrubberTakesAFailedReadOrALostFileForDamage(t *testing.T) {
	for cause, harm := range map[string]func(*sim.Broker, string){
		"input/output error": func(b *sim.Broker, file string) { b.Inject(simio.Fault{Ops: simio.Read, Path: file, Err: syscall.EIO}) },
		"is missing":         (*sim.Broker).RemoveFile,
		"missing bytes":      shorten,
	} {
		c := sim.New(t, sim.Config{Settings: scrubbing})
		p := c.CreatePartition("orders", tinySegments)
		fill(c, p, 8, 1500)
		c.RunFor(time.Second)
		harm(c.Broker(), p.Segments()[1])
		awaitLogged(c, damagedOrders)
		want(t, "the operator is told of "+cause, c.Logged(cause), true)
		p.Produce(sim.AcksAll, "a")
	}
}

func TestBlemishOfAReadThatFailedOncePasses(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: scrubbing})
	p := c.CreatePartition("orders", tinySegments)
	fill(c, p, 8, 1500)
	c.Broker().Inject(simio.Fault{Ops: simio.Read, Path: p.Segments()[1], Err: syscall.EIO, Times: 1})
	awaitLogged(c, damagedOrders)
	c.RunFor(3 * time.Second)
	c.Verify()
}

func TestScrubberRebuildsIndexes(t *testing.T) {
	c := sim.New(t, sim.Config{Settings: scrubbing})
	b, p := c.Broker(), c.CreatePartition("orders")
	fill(c, p, 8, 40_000)
	tx := c.NewTransactor(sim.TransactorConfig{ID: "till"}).Init()
	tx.Send(p, c.Value(10))
	wantErr(t, "a flush", tx.Flush(), nil)
	tx.End(sim.Aborted)
	c.RunFor(time.Second)
	for _, suffix := range []string{".index", ".aborts"} {
		file := b.Files("orders-0", suffix)[0]
		sound := string(b.ReadFile(file))
		rot(t, b, file, len(sound)-9)
		c.RunUntil("a new "+suffix, func() bool { return b.Contents(file)[file] == sound })
	}
	want(t, "the log counts as damaged", c.Logged(damagedOrders), false)
}

// No run is long enough for a pass, nor for one segment.
func TestScrubberKeepsToItsRateAndGoesOnAfterRestarts(t *testing.T) {
	c := sim.New(t, sim.Config{Shards: 1, Settings: scrubbing.With(sim.Settings{"log.scrubber.io.max.bytes.per.second": "256KiB"})})
	b, p := c.Broker(), c.CreatePartition("orders")
	fill(c, p, 40, 100_000)
	c.RunFor(time.Second)
	rot(t, b, p.Segments()[0], 3_950_000)
	runs := 0
	for ; !c.Within(1900*time.Millisecond, func() bool { return c.Logged(damagedOrders) }); runs++ {
		want(t, "it makes no progress", runs == 20, false)
		endings[runs%len(endings)].restart(b)
	}
	want(t, "it read more than two steps in a run", runs < 7, false)
}

func TestScrubberRaisesNoAlarmBesideRetentionCompactionAndDeletion(t *testing.T) {
	eager := sim.Settings{"log.scrubber.interval.ms": "5", "checkpoint.interval.ms": "5", "log.retention.check.interval.ms": "7", "log.cleaner.backoff.ms": "7"}
	sim.SomeSeeds(t, func(t *testing.T, seed uint64) {
		c := sim.New(t, sim.Config{Seed: seed, Settings: eager})
		trimmed := c.CreatePartition("trimmed", tinySegments, sim.Settings{"retention.bytes": "10000"})
		table := c.CreatePartition("table", tinySegments, sim.Settings{"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0"})
		doomed := c.CreatePartition("doomed", tinySegments)
		reads := c.Broker().Inject(simio.Fault{Ops: simio.Open | simio.Read, Path: "/logs/", Delay: time.Millisecond})
		for i := range 150 {
			fill(c, trimmed, 1, 1000)
			table.Produce(sim.AcksAll, c.Put(fmt.Sprint(i%5), 1000))
			if i < 100 {
				fill(c, doomed, 1, 1000)
			} else if i == 100 {
				doomed.Topic().Delete()
			}
		}
		want(t, "files were read", reads.Hits() > 100, true)
		want(t, "an alarm", c.Logged("is damaged") || c.Logged("is offline"), false)
		endings[0].restart(c.Broker())
		c.Verify()
	})
}

// awaitRepair waits until the replica has a new log, and is in sync again.
func (s *stage) awaitRepair(b *sim.Broker) {
	s.t.Helper()
	since := func() int32 {
		state := s.p.State()
		home, _ := state.Home(b.ID)
		return home.Since
	}
	before := since()
	s.RunUntil(b.String()+" to be repaired", func() bool { return since() != before && s.p.AllInSync() })
}

func TestRotThatNobodyReadsIsRepairedUnderLoad(t *testing.T) {
	staged(t, scrubbing, minTwo.With(tinySegments), func(t *testing.T, s *stage) {
		fill(s.Cluster, s.p, 8, 1500)
		_, stop := trickle(s.Cluster, s.p)
		for _, b := range []*sim.Broker{s.third, s.first} {
			want(t, "a bit was flipped", b.RotRecord(s.p.SegmentsOn(b)[0]), true)
			s.awaitRepair(b)
		}
		stop()
		wantWhole(t, s.Cluster)
	})
}

func TestTwoDamagedReplicasAreRepairedFromTheThird(t *testing.T) {
	staged(t, scrubbing, minTwo.With(tinySegments), func(t *testing.T, s *stage) {
		fill(s.Cluster, s.p, 8, 1500)
		sound := s.third.ReadFile(s.p.SegmentsOn(s.third)[0])
		for _, b := range []*sim.Broker{s.first, s.second} {
			want(t, "a bit was flipped", b.RotRecord(s.p.SegmentsOn(b)[0]), true)
		}
		s.RunUntil("both to be repaired", func() bool {
			for _, b := range s.p.Replicas() {
				if files := s.p.SegmentsOn(b); len(files) == 0 || string(b.ReadFile(files[0])) != string(sound) {
					return false
				}
			}
			return true
		})
		wantWhole(t, s.Cluster)
	})
}

// The leader has not noticed its own damage, and would not for days.
func TestReplicasDamagedInDifferentPlacesBothKeepTheirFiles(t *testing.T) {
	for name, harm := range map[string]func(*stage){
		"blemished": func(s *stage) {
			s.second.RotRecord(s.p.SegmentsOn(s.second)[0])
			s.second.Settings = s.second.Settings.With(scrubbing)
		},
		"offline": func(s *stage) { s.second.RemoveFile(s.p.SegmentsOn(s.second)[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			staged(t, nil, minOne.With(tinySegments), func(t *testing.T, s *stage) {
				s.p.MoveTo(s.first, s.second)
				fill(s.Cluster, s.p, 8, 1500)
				s.RunFor(2 * time.Minute) // A checkpoint syncs the segments.
				s.second.Stop()
				s.first.RotRecord(s.p.SegmentsOn(s.first)[1])
				harm(s)
				first, second := s.first.Contents("/logs/", ".log"), s.second.Contents("/logs/", ".log")
				s.second.Start()
				s.RunFor(12 * time.Second)
				want(t, "the leader has found its damage", s.Logged(path.Base(s.p.SegmentsOn(s.first)[1])+" at byte"), true)
				wantUntouched(t, s.first, first)
				wantUntouched(t, s.second, second)

				_, err := s.p.DeleteRecords(4)
				wantErr(t, "deleting past both", err, nil)
				s.p.Produce(sim.AcksAll, "a")
				wantWhole(t, s.Cluster)
			})
		})
	}
}

func TestRepairWaitsWhileTheMinimumNeedsTheReplica(t *testing.T) {
	staged(t, scrubbing, minTwo.With(tinySegments), func(t *testing.T, s *stage) {
		fill(s.Cluster, s.p, 8, 1500)
		s.third.Stop()
		s.second.RotRecord(s.p.SegmentsOn(s.second)[0])
		awaitLogged(s.Cluster, damagedOrders)
		want(t, "it left", s.Within(5*time.Second, func() bool { return !s.p.InSync(s.second) }), false)
		s.third.Start()
		s.awaitRepair(s.second)
		wantWhole(t, s.Cluster)
	})
}

func TestRepairWaitsForAReplicaThatIsCatchingUp(t *testing.T) {
	staged(t, scrubbing, minTwo.With(tinySegments), func(t *testing.T, s *stage) {
		fill(s.Cluster, s.p, 8, 1500)
		s.cutOff(s.third)
		s.p.Produce(sim.AcksAll, "a")
		s.awaitISR(s.first, s.second)
		s.second.RotRecord(s.p.SegmentsOn(s.second)[0])
		awaitLogged(s.Cluster, damagedOrders)
		want(t, "it left", s.Within(5*time.Second, func() bool { return !s.p.InSync(s.second) }), false)
		s.Heal()
		s.awaitRepair(s.second)
		wantWhole(t, s.Cluster)
	})
}
