package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"millrace/engine/format"
	"millrace/engine/journal"
	"millrace/engine/overlay"
	"millrace/netio"
)

// An Inspection reads a data directory as a start would, and changes nothing: recovery runs
// over an overlay, one shard at a time, so that memory holds one journal at the most. Where a
// start would give up, it notes a Finding and goes on. Its methods block.
type Inspection struct {
	Path string
	// Identity is zero if it cannot be read.
	Identity   DirIdentity
	Generation int64
	// Clean says that every shard's checkpoint records a clean stop.
	Clean bool
	// Incomplete says that a checkpoint cannot be read, so some logs may be Unlisted.
	Incomplete bool
	// Findings concern no single log. Logs adds those of the journals.
	Findings []Finding

	source   overlay.Source
	now      time.Time
	identity identity
	shards   []checkpointHeader // Those that can be read.
	listed   map[string]bool    // The names in logs/ that they account for.
}

// A DirIdentity says whose a data directory is.
type DirIdentity struct {
	Cluster string
	Node    int32
	ID      [16]byte
	Dirs    [][16]byte // All of the node's. The first holds the metadata.
	Started bool
}

func (id identity) exported() DirIdentity {
	var dirs [][16]byte
	for _, m := range id.members {
		dirs = append(dirs, m.id)
	}
	return DirIdentity{encodeUUID(id.cluster), id.node, id.self, dirs, id.started}
}

// Inspect reads a directory's identity and checkpoints.
func Inspect(source overlay.Source, path string, now time.Time) (*Inspection, error) {
	names, err := source.List(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read data directory: %w", err)
	}
	if !slices.ContainsFunc(names, func(name string) bool {
		return name == identityName || name == logsName || name == checkpointsName
	}) {
		return nil, fmt.Errorf("%s is not a data directory: it has no %q file and no %s/. Name the one that the node was given as --data-dir", path, identityName, logsName)
	}
	in := &Inspection{Path: path, source: source, now: now, listed: map[string]bool{}}
	d := in.view()
	screen(d, d.join(identityName))
	if in.identity, err = readIdentity(d.fs, path); err == nil {
		in.Identity = in.identity.exported()
	} else if err := in.keepDamage(d.join(identityName), err); err != nil {
		return nil, err
	}
	return in, in.readCheckpoints(d)
}

// MetadataDir is where the directory would hold the cluster's metadata.
func (in *Inspection) MetadataDir() string { return filepath.Join(in.Path, metadataName) }

// LockPath is the file that a node locks while it uses the directory at path.
func LockPath(path string) string { return filepath.Join(path, lockName) }

// A view is a Dir whose changes stay in memory.
type view struct {
	*Dir
	overlay *overlay.FS
}

func newView(source overlay.Source, path string) view {
	o := overlay.New(source)
	return view{&Dir{path: path, fs: o, logger: slog.New(slog.DiscardHandler)}, o}
}

func (in *Inspection) view() view {
	v := newView(in.source, in.Path)
	v.overlay.Unreadable = func(path string, _ int64) {
		in.note(Damage, path, "the disk fails to read a part of it; check the device")
	}
	return v
}

// screen empties a sealed file whose checksum is wrong, so that its reader finds the same
// without loading what may be any amount of garbage.
func screen(v view, path string) {
	_ = withFile(v.fs, path, 0, func(f netio.File) error { // The reader will meet the same error.
		if size, _ := f.Size(); !format.Sealed(f, size) {
			v.overlay.Hide(path)
		}
		return nil
	})
}

func (in *Inspection) note(severity Severity, path, cause string) {
	if f := (Finding{Severity: severity, Path: path, Cause: cause}); !slices.Contains(in.Findings, f) {
		in.Findings = append(in.Findings, f)
	}
}

// keepDamage notes an error that is damage to a file, and returns any other.
func (in *Inspection) keepDamage(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		in.note(Damage, path, "it is missing")
	case isDamage(err):
		in.note(Damage, path, err.Error())
	default:
		return err
	}
	return nil
}

func (in *Inspection) readCheckpoints(v view) error {
	r := recovery{dir: v.Dir}
	if err := r.findGeneration(false); errors.Is(err, fs.ErrPermission) {
		return err
	}
	if in.Generation = r.generation; r.generation == 0 {
		if in.Incomplete = in.Identity.Started || in.Identity.Dirs == nil; in.Incomplete {
			in.note(Damage, v.join(checkpointsName), "there is no checkpoint")
		}
		return nil
	}
	names, err := v.fs.List(v.join(checkpointsName, generationName(in.Generation)))
	if err != nil {
		return err
	}
	in.Clean = true
	for shard := 0; in.hasShard(shard, names); shard++ {
		h, ledgers, err := in.readCheckpoint(v, shard)
		if in.Clean = in.Clean && err == nil && h.clean; err != nil {
			if err := in.keepDamage(in.checkpointPath(shard), err); err != nil {
				return err
			}
			in.Incomplete = true
			continue
		}
		in.shards = append(in.shards, h)
		for _, l := range ledgers {
			in.listed[logDirName(l.id, l.topic)] = true
		}
	}
	return nil
}

// hasShard goes by the files' names until some checkpoint has said how many there are.
func (in *Inspection) hasShard(shard int, names []string) bool {
	if len(in.shards) > 0 {
		return shard < in.shards[0].shards
	}
	return shard <= len(names) && (shard == 0 || slices.Contains(names, checkpointName(shard)) || slices.Contains(names, checkpointName(shard+1)))
}

func (in *Inspection) checkpointPath(shard int) string {
	return filepath.Join(in.Path, checkpointsName, generationName(in.Generation), checkpointName(shard))
}

func (in *Inspection) readCheckpoint(v view, shard int) (checkpointHeader, []ledger, error) {
	h, ledgers, err := loadCheckpoint(v, in.checkpointPath(shard))
	if err == nil && h.shard != shard {
		err = damagef("it is the checkpoint of shard %d", h.shard)
	}
	return h, ledgers, err
}

func loadCheckpoint(v view, path string) (checkpointHeader, []ledger, error) {
	screen(v, path)
	file, err := netio.ReadFile(v.fs, path)
	if err != nil {
		return checkpointHeader{}, nil, err
	}
	return decodeCheckpoint(file)
}

// A LogFilter picks logs by topic name and partition.
type LogFilter func(topic string, partition int32) bool

// AllLogs picks every log.
func AllLogs(string, int32) bool { return true }

// Logs visits each log that is wanted and not deleted. It is valid until visit returns.
func (in *Inspection) Logs(wanted LogFilter, visit func(*InspectedLog) error) error {
	for _, h := range in.shards {
		if err := in.shardLogs(h.shard, wanted, visit); err != nil {
			return err
		}
	}
	return in.unlistedLogs(wanted, visit)
}

func (in *Inspection) shardLogs(shard int, wanted LogFilter, visit func(*InspectedLog) error) error {
	v := in.view()
	h, ledgers, err := in.readCheckpoint(v, shard)
	if err != nil {
		return fmt.Errorf("%s has changed: %w", in.checkpointPath(shard), err)
	}
	var logs []*InspectedLog
	byID := map[LogID]*InspectedLog{}
	for _, state := range ledgers {
		if state.deleted || !wanted(state.topic, state.id.Partition) {
			continue
		}
		screen(v, v.join(logsName, logDirName(state.id, state.topic))+unplacedSuffix)
		r, err := newLogRecovery(v.Dir, state, h.clean, in.now)
		if err != nil {
			return err
		}
		l := &InspectedLog{recovery: r, anchors: map[int32][]place{}}
		logs, byID[state.id] = append(logs, l), l
	}
	if err := in.replay(v, h, byID); err != nil {
		return err
	}
	for _, l := range logs {
		if err := l.settle(); err != nil {
			return err
		}
		if err := visit(l); err != nil {
			return err
		}
	}
	return nil
}

// replay is recovery's, except that it looks for what follows a damaged commit.
func (in *Inspection) replay(v view, h checkpointHeader, logs map[LogID]*InspectedLog) (err error) {
	if h.clean {
		return nil
	}
	path := v.join(journalsName, journalName(h.shard, h.tail.Size))
	segments := replayFiles{fs: v.fs}
	defer func() { err = errors.Join(err, segments.close()) }()
	replayed := 0
	apply := func(e journal.Found) error {
		if replayed++; e.Damaged {
			in.note(Harmless, path, "a payload is damaged, so the segment's own copy is used, if it has one")
		}
		if l := logs[LogID{e.Topic, e.Partition}]; l != nil {
			l.anchor(e.Entry, len(e.Payload))
			return l.recovery.replay(e, &segments)
		}
		return nil
	}
	torn, err := replayJournal(v.fs, path, h.tail, apply)
	if torn {
		in.note(Torn, path, "the last commit is incomplete, and a start discards it")
	}
	if !isDamage(err) {
		return err
	}
	for _, l := range logs {
		l.EndInDoubt = true
	}
	return errors.Join(in.keepDamage(path, err), scavenge(v.fs, path, &h.tail, replayed, apply))
}

func replayJournal(fsys netio.FS, path string, tail journal.Cursor, visit func(journal.Found) error) (torn bool, err error) {
	file, err := journal.Open(fsys, path, tail.Size)
	if err != nil {
		return false, err
	}
	torn, err = journal.Replay(file, tail, visit)
	return torn, errors.Join(err, file.Close())
}

// scavenge visits what is left of a journal's entries, after skipping some. With no tail it takes all of the latest run.
func scavenge(fsys netio.FS, path string, tail *journal.Cursor, skip int, visit func(journal.Found) error) error {
	err := readCommits(fsys, path, tail, func(r journal.Remnant) error {
		for _, e := range r.Entries {
			if skip--; skip >= 0 || r.Last && !r.Whole {
				continue
			}
			if err := visit(e); err != nil {
				return err
			}
		}
		return nil
	})
	if isDamage(err) {
		return nil
	}
	return err
}

func readCommits(fsys netio.FS, path string, tail *journal.Cursor, visit func(journal.Remnant) error) error {
	return withFile(fsys, path, 0, func(f netio.File) error {
		if tail != nil {
			return journal.Scavenge(f, *tail, visit)
		}
		size, err := f.Size()
		if run, ok := journal.LatestRun(f, size); ok {
			return journal.Scavenge(f, run, visit)
		}
		return err
	})
}
