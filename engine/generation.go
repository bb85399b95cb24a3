package engine

import (
	"encoding/binary"
	"errors"
	"path/filepath"
	"slices"

	"millrace/engine/journal"
	"millrace/netio"
)

// maxAutomaticJournal bounds the journal whose size is not set. A larger one means
// fewer checkpoints, but more to replay after a crash.
const maxAutomaticJournal = 256 << 20

// startGeneration is the last step of recovery. It deals the logs to today's
// shards, and gives each shard a journal and a checkpoint.
func (r *recovery) startGeneration() (err error) {
	d, name := r.dir, generationName(r.generation+1)
	defer func() {
		if err != nil {
			d.closeJournals()
		}
	}()
	size, err := r.journalSize()
	if err != nil {
		return err
	}
	var journals []string
	for shard := range r.cfg.Shards {
		journals = append(journals, journalName(shard, size))
		if err := r.openStore(shard, size, d.join(checkpointsName, name)); err != nil {
			return err
		}
	}
	if err := d.fs.SyncDir(d.join(journalsName)); err != nil {
		return err
	}
	for _, recovered := range r.logs {
		d.stores[r.cfg.ShardOf(recovered.id)].adopt(recovered)
	}
	if err := r.publish(d.join(checkpointsName, name)); err != nil {
		return err
	}
	if err := r.removeOthers(checkpointsName, []string{name}, netio.RemoveDir); err != nil {
		return err
	}
	if err := r.removeOthers(journalsName, journals, netio.RemoveFile); err != nil {
		return err
	}
	return d.resumeReserve()
}

func (r *recovery) journalSize() (int64, error) {
	size := r.cfg.JournalBytes
	if size == 0 {
		_, total, err := r.dir.fs.Space(r.dir.path)
		if err != nil {
			return 0, err
		}
		// Rounded, because some filesystems' totals drift as they fill.
		size = min(maxAutomaticJournal, int64(netio.Capacity(int(total/32)/r.cfg.Shards)))
	}
	return r.fitJournals(max(journal.MinSize, size&^(netio.BlockSize-1)))
}

// A soleFS opens a journal for writing, once the last run's writes to it have ended.
type soleFS struct{ netio.FS }

func (s soleFS) Open(path string, mode netio.OpenMode) (netio.File, error) {
	return s.FS.Open(path, mode|netio.Sole)
}

// openJournal reuses a journal file that fits, or makes one. It also returns how much
// of the file is written.
func (d *Dir) openJournal(shard int, size int64) (_ netio.File, written int64, err error) {
	path := d.join(journalsName, journalName(shard, size))
	if f, err := journal.Open(soleFS{d.fs}, path, size); !isDamage(err) { // Replay is over, so a bad file holds nothing.
		return f, size, err
	}
	if err := journal.Create(d.fs, path, size); err != nil {
		return nil, 0, errors.Join(err, netio.RemoveFile(d.fs, path+".tmp"))
	}
	f, err := journal.Open(soleFS{d.fs}, path, size)
	return f, journal.FirstWritten(size), err
}

func (r *recovery) openStore(shard int, size int64, generation string) error {
	d := r.dir
	file, written, err := d.openJournal(shard, size)
	if err != nil {
		return err
	}
	var salt [8]byte
	r.sys.Random(salt[:])
	s := &Store{cfg: r.cfg, dir: d, shard: shard}
	s.commits.init(s, file, journal.Cursor{Size: size, Salt: int64(binary.BigEndian.Uint64(salt[:])), Seq: 1}, written)
	s.checkpointer.init(s, filepath.Join(generation, checkpointName(shard)))
	s.compactor.init(s)
	s.files.init(s)
	s.writeback.store = s
	d.stores = append(d.stores, s)
	return nil
}

func (s *Store) adopt(recovered *logRecovery) {
	l := newLog(s, recovered.ledger)
	l.recorded = recordedState{listed: true, start: l.start, compacted: l.compacted, encoded: encodeLedger(&l.ledger)}
	if recovered.damage != nil {
		l.MarkDamaged(recovered.damage)
	}
	s.logs = append(s.logs, l)
}

// publish writes every shard's checkpoint aside, and renames them into place together.
func (r *recovery) publish(generation string) error {
	fsys, aside := r.dir.fs, generation+".tmp"
	if err := netio.RemoveDir(fsys, aside); err != nil {
		return err
	}
	if err := fsys.Mkdir(aside); err != nil {
		return err
	}
	for _, s := range r.dir.stores {
		file := s.checkpointer.encode(s.snapshot(false))
		if err := netio.WriteFile(fsys, filepath.Join(aside, checkpointName(s.shard)), file); err != nil {
			return err
		}
	}
	if err := fsys.SyncDir(aside); err != nil {
		return err
	}
	if err := fsys.Rename(aside, generation); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(generation))
}

func (r *recovery) removeOthers(dir string, keep []string, remove func(netio.FS, string) error) error {
	names, err := r.dir.fs.List(r.dir.join(dir))
	for _, name := range names {
		if !slices.Contains(keep, name) {
			err = errors.Join(err, remove(r.dir.fs, r.dir.join(dir, name)))
		}
	}
	return err
}

func (d *Dir) closeJournals() {
	for _, s := range d.stores {
		_ = s.commits.file.Close() // Nothing was written to it.
	}
	d.stores = nil
}
