package engine

import (
	"sync"
	"time"

	"millrace/netio"
)

const (
	// MeasureInterval is how often Store.MeasureSpace is to be called.
	MeasureInterval = time.Second
	// newcomerDecay is what a newcomer counts for after one more interval: half in ten minutes.
	newcomerDecay = 0.99885
)

// placement is what the shards share to choose directories for new logs.
type placement struct {
	mu sync.Mutex // Guards each directory's prospects.
}

// prospects are what a directory has to offer a new log.
type prospects struct {
	spare int64 // As last measured.
	// newcomers are the logs that came lately, whose size does not show yet.
	newcomers float64
}

func (p prospects) full() bool { return p.spare < int64(minStep) }

// share is the space that one more log can count on. The newcomers' claims make a burst of
// empty logs spread over the directories, in proportion to their free space.
func (p prospects) share() float64 { return float64(p.spare) / (1 + p.newcomers) }

func (d *Dir) outlook() prospects {
	d.storage.placement.mu.Lock()
	defer d.storage.placement.mu.Unlock()
	return d.prospects
}

// Place chooses among a shard's stores for a new log. One that is full is chosen only if
// all that work are, and one that has failed only if all have.
func Place(stores []*Store) *Store {
	best, mu := stores[0], &stores[0].dir.storage.placement.mu
	mu.Lock()
	defer mu.Unlock()
	for _, s := range stores[1:] {
		if s.Err() == nil && (best.Err() != nil || s.betterThan(best)) {
			best = s
		}
	}
	best.dir.prospects.newcomers++
	return best
}

// betterThan needs the placement's lock.
func (s *Store) betterThan(other *Store) bool {
	full := func(s *Store) bool { return s.dir.prospects.full() || s.Full() } // It may lack only inodes.
	if full(s) != full(other) {
		return full(other)
	}
	return s.dir.prospects.share() > other.dir.prospects.share()
}

// Dir is the data directory that holds the store.
func (s *Store) Dir() *Dir { return s.dir }

// Fits reports whether the directory works, and lately had room for a log of so many bytes.
func (d *Dir) Fits(bytes int64) bool {
	p := d.outlook()
	return d.Err() == nil && !p.full() && p.spare >= bytes
}

// MeasureSpace updates what Place and Fits know, in the background. The first shard does it for all.
func (s *Store) MeasureSpace() {
	if d := s.dir; s.shard == 0 && !s.closing() && d.Err() == nil && !d.measuring {
		d.measuring = true
		s.background(netio.Lookup, d.measureSpace, func() { d.measuring = false })
	}
}

// measureSpace takes a directory that cannot be measured for a full one. It belongs in a job.
func (d *Dir) measureSpace() {
	free, _, _ := d.Space()
	free -= d.reserve.bytes/2 + d.reserve.checkpoints.Load() + d.reserve.bytes - d.reserve.has.Load()
	d.storage.placement.mu.Lock()
	defer d.storage.placement.mu.Unlock()
	d.prospects = prospects{free, d.prospects.newcomers * newcomerDecay}
}
