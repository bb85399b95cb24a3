package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"millrace/engine/journal"
	"millrace/netio"
)

// A recovery brings one data directory to a state in which no journal is needed:
//
//  1. Load the checkpoints of the last run, a generation, one file per shard.
//  2. Replay that run's journals into the segments.
//  3. Scan each log past its checkpoint, cut what is torn, and sync what stays.
//  4. Publish a new generation, for today's shards, with one rename. Its journals
//     have new salts, so that rename also retires every old journal entry.
//
// Each step can be repeated, so a crash during recovery changes nothing. It checks
// that every segment is there, but opens only those that may have grown.
type recovery struct {
	sys netio.System
	cfg *Config
	dir *Dir

	generation int64 // Zero if there is none yet.
	shards     []checkpointHeader
	logs       []*logRecovery
	byID       map[LogID]*logRecovery
}

func recoverDir(sys netio.System, cfg *Config, d *Dir, fresh bool) error {
	r := &recovery{sys: sys, cfg: cfg, dir: d, byID: map[LogID]*logRecovery{}}
	if err := r.findGeneration(fresh); err != nil {
		return err
	}
	if err := r.loadCheckpoints(); err != nil {
		return err
	}
	for _, h := range r.shards {
		if err := r.replay(h); err != nil {
			return err
		}
	}
	for _, l := range r.logs {
		if err := l.finish(); err != nil {
			return err
		}
	}
	r.logs = slices.DeleteFunc(r.logs, func(l *logRecovery) bool { return l.deleted })
	return r.startGeneration()
}

func (r *recovery) findGeneration(fresh bool) error {
	d := r.dir
	if fresh {
		for _, name := range []string{checkpointsName, journalsName, logsName} {
			if err := netio.EnsureDir(d.fs, d.join(name)); err != nil {
				return err
			}
		}
	}
	names, err := d.fs.List(d.join(checkpointsName))
	if err != nil {
		return unrecoverable(err)
	}
	for _, name := range names {
		if n, err := strconv.ParseInt(name, 10, 64); err == nil && name == generationName(n) {
			r.generation = max(r.generation, n)
		}
	}
	if r.generation == 0 && !fresh {
		return unrecoverable(fmt.Errorf("%s is empty", d.join(checkpointsName)))
	}
	return nil
}

func (r *recovery) loadCheckpoints() error {
	if r.generation == 0 {
		return nil
	}
	// A killed process may have left its last rename only in the cache, and we are
	// about to delete files on its word.
	d, generation := r.dir, r.dir.join(checkpointsName, generationName(r.generation))
	if err := errors.Join(d.fs.SyncDir(generation), d.fs.SyncDir(d.join(checkpointsName))); err != nil {
		return err
	}
	for shard := 0; shard == 0 || shard < r.shards[0].shards; shard++ {
		path := d.join(checkpointsName, generationName(r.generation), checkpointName(shard))
		file, err := netio.ReadFile(d.fs, path)
		if err != nil {
			return unrecoverable(err)
		}
		h, ledgers, err := decodeCheckpoint(file)
		if err == nil && h.shard != shard {
			err = fmt.Errorf("the checkpoint of shard %d", h.shard)
		}
		if err != nil {
			return unrecoverable(fmt.Errorf("%s is %w", path, err))
		}
		r.shards = append(r.shards, h)
		for _, state := range ledgers {
			l, err := newLogRecovery(d, state, h.clean, r.cfg.Now)
			if err != nil {
				return err
			}
			r.logs, r.byID[state.id] = append(r.logs, l), l
		}
	}
	return nil
}

func (r *recovery) replay(h checkpointHeader) (err error) {
	if h.clean {
		return nil
	}
	path := r.dir.join(journalsName, journalName(h.shard, h.tail.Size))
	file, err := journal.Open(r.dir.fs, path, h.tail.Size)
	if err != nil {
		return unrecoverable(err)
	}
	segments := replayFiles{fs: r.dir.fs}
	torn, err := journal.Replay(file, h.tail, func(e journal.Found) error {
		if l := r.byID[LogID{e.Topic, e.Partition}]; l != nil {
			return l.replay(e, &segments)
		}
		return nil // A note that outlived its deleted log.
	})
	if isDamage(err) {
		err = unrecoverable(fmt.Errorf("%s is %w", path, err))
	}
	if torn {
		r.dir.logger.Info("discarded an incomplete last journal commit as a torn write", "journal", path)
	}
	return errors.Join(err, segments.close(), file.Close())
}

// unrecoverable reports damage that cannot be laid to one partition.
func unrecoverable(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return err
	}
	return fmt.Errorf("%w. Without it there is no telling which records were acknowledged, so nothing was deleted. Restore the directory from a backup, or see what \"millrace inspect salvage\" can save", err)
}

// replayFiles keeps a bounded number of segments open during replay.
type replayFiles struct {
	fs    netio.FS
	open  map[string]netio.File
	order []netio.File
}

func (r *replayFiles) get(path string) (netio.File, error) {
	const maxOpen = 128
	if f := r.open[path]; f != nil {
		return f, nil
	}
	if r.open == nil || len(r.open) == maxOpen {
		if err := r.close(); err != nil {
			return nil, err
		}
	}
	f, err := r.fs.Open(path, 0)
	if err == nil {
		r.open[path], r.order = f, append(r.order, f)
	}
	return f, err
}

func (r *replayFiles) close() (err error) {
	for _, f := range r.order {
		err = errors.Join(err, f.Close())
	}
	r.open, r.order = map[string]netio.File{}, nil
	return err
}
