package engine

import (
	"slices"

	"millrace/engine/journal"
	"millrace/netio"
)

// fitJournals halves a size until the disk has room for the journals that it lacks, so that a
// full one starts even with other shards. The old journals are no help: they go only afterwards.
func (r *recovery) fitJournals(wanted int64) (size int64, err error) {
	d := r.dir
	names, err := d.fs.List(d.join(journalsName))
	if err != nil {
		return 0, err
	}
	room, _, err := d.fs.Space(d.path)
	if room -= d.reserve.bytes / 2; d.reserve.lent.Load() {
		room -= d.reserve.bytes
	}
	for size = wanted; size > journal.MinSize && r.missingJournals(names, size)*size > max(0, room); {
		size = max(journal.MinSize, size/2&^(netio.BlockSize-1))
	}
	d.reserve.cramped = size < wanted
	d.reserve.checkpoints.Store(0) // An earlier attempt may have counted its own.
	return size, err
}

func (r *recovery) missingJournals(names []string, size int64) (n int64) {
	for shard := range r.cfg.Shards {
		if !slices.Contains(names, journalName(shard, size)) {
			n++
		}
	}
	return n
}

// recoverEvenIfFull recovers a directory, and again if it had to make do with small
// journals: by then the old ones have given up their space.
func recoverEvenIfFull(sys netio.System, cfg *Config, d *Dir, fresh bool) error {
	err := d.withRoom(func() error {
		if err := recoverDir(sys, cfg, d, fresh); err != nil || !d.reserve.cramped {
			return err
		}
		d.closeJournals()
		return recoverDir(sys, cfg, d, fresh)
	})
	if err == nil && d.reserve.cramped {
		d.logger.Warn("the disk has room only for small journals, which slows writes; restart when it has more", "dir", d.path, "bytes", d.stores[0].commits.head.Size)
	}
	return err
}
