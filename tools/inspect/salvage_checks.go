package inspect

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"millrace/engine"
	"millrace/tools/cli/display"
	"millrace/tools/cli/serve"
)

// open keeps the node from starting until release, and reads its directories.
func (s *salvage) open() (release func(), _ error) {
	var releases []func()
	release = func() {
		for _, r := range releases {
			r()
		}
	}
	local, err := serve.ReadLocal(s.cmd)
	if err != nil {
		return release, err
	}
	for _, path := range local.Node.DataDirs {
		r, inUse := keepStopped(path)
		if releases = append(releases, r); inUse {
			return release, fmt.Errorf("a node is using %s, so a copy would miss what it writes next. Stop it first", path)
		}
		d, err := openDirectory(path)
		if err != nil {
			return release, err
		}
		s.dirs = append(s.dirs, d)
	}
	return release, nil
}

// check makes every refusal that can be made before anything is written.
func (s *salvage) check() error {
	for _, step := range []func() error{s.findSource, s.checkTarget, s.checkMetadata, s.checkIdentity, s.checkLogs} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (s *salvage) findSource() error {
	i := slices.IndexFunc(s.dirs, func(d *directory) bool { return sameFile(d.Path, s.sourcePath) })
	switch {
	case s.sourcePath == "" && len(s.dirs) == 1:
		s.source = s.dirs[0]
	case i < 0:
		return errors.New("say with --source-dir which of the directories given as --data-dir to salvage")
	default:
		s.source = s.dirs[i]
	}
	for _, d := range s.dirs {
		if a, b := d.Identity, s.source.Identity; a.Started && b.Started && (a.Cluster != b.Cluster || a.Node != b.Node) {
			return fmt.Errorf("%s and %s belong to different nodes", d.Path, s.source.Path)
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (s *salvage) checkTarget() (err error) {
	if s.into == "" {
		return errors.New("name the new directory with --into DIR")
	}
	if s.into, err = filepath.Abs(s.into); err != nil {
		return err
	}
	existing, err := nearestExisting(s.into)
	if err != nil {
		return fmt.Errorf("cannot use --into: %w", err)
	}
	for _, d := range s.dirs {
		for dir, below := existing, ""; dir != below; dir, below = filepath.Dir(dir), dir {
			if sameFile(dir, d.Path) {
				return fmt.Errorf("%s is inside %s, which must not change. Pick another --into", s.into, d.Path)
			}
		}
	}
	switch names, err := (readOnly{}).List(s.into); {
	case len(names) > 0:
		return fmt.Errorf("%s is not empty. Pick a new directory for --into", s.into)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot use --into: %w", err)
	}
	return nil
}

// nearestExisting returns path, or the closest directory above it that exists, without symbolic links.
func nearestExisting(path string) (string, error) {
	for {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return filepath.EvalSymlinks(path)
		}
		path = filepath.Dir(path)
	}
}

// checkIdentity takes a lost identity from the metadata, if that leaves no doubt.
func (s *salvage) checkIdentity() error {
	if s.source.Identity.Dirs != nil {
		return nil
	}
	log := s.home.metadata
	if b, ok := log.Latest.Image.Broker(log.Node); ok && len(b.Dirs) == 1 && s.home == s.source {
		return s.source.AssumeIdentity(log.Cluster, log.Node, b.Dirs[0])
	}
	return fmt.Errorf(`the identity of %s is lost, and the metadata cannot tell which directory it was. Restore that file from a backup; "millrace inspect dump" still reads the partitions`, s.source.Path)
}

func (s *salvage) checkLogs() error {
	var bytes int64
	var unlisted []string
	unmatched := slices.Clone(s.lastCopies)
	err := s.source.Logs(engine.AllLogs, func(l *engine.InspectedLog) error {
		name := partitionName(l.LogSummary)
		bytes, unmatched = bytes+l.Bytes, slices.DeleteFunc(unmatched, func(given string) bool { return given == name })
		if l.Unlisted && !s.leftToPeers(l.LogSummary) {
			unlisted = append(unlisted, name)
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case len(unmatched) > 0:
		return fmt.Errorf(`--last-copy: %s has no partition %q; "millrace inspect" lists them`, s.source.Path, unmatched[0])
	case len(unlisted) > 0 && !s.withoutCheckpoint:
		return fmt.Errorf("the checkpoint of %s is lost. Only it said which records had been deleted or truncated away, so some of those may return. "+
			"Add --without-checkpoint to accept that", abridged(unlisted))
	}
	return s.checkSpace(bytes)
}

func (s *salvage) checkSpace(needed int64) error {
	existing, err := nearestExisting(s.into)
	if err != nil {
		return err
	}
	free, _, err := s.disk.Space(existing)
	if err == nil && free < needed {
		return fmt.Errorf("the partitions take %s, and %s has %s free. Pick another --into", display.Size(needed), existing, display.Size(free))
	}
	return err
}
