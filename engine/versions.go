package engine

import (
	"errors"
	"fmt"
	"strings"

	"millrace/engine/format"
	"millrace/engine/journal"
	"millrace/netio"
)

// refuseNewer fails if any directory has a file of a newer format. It runs before the first
// write to any of them, so the newer program finds them all as it left them. Whatever else
// is wrong with a file is for recovery to find.
func (s *Storage) refuseNewer(cfg *Config) error {
	for _, d := range s.working() {
		if err := d.refuseNewer(); err != nil {
			return fmt.Errorf("%w. No file was changed", err)
		}
	}
	if cfg.CheckMetadata == nil {
		return nil
	}
	return cfg.CheckMetadata(s.metadataHome.fs, s.MetadataDir())
}

// refuseNewer leaves out the files of segments, which are too many to open at each start.
// The identity answers for them: see "Versions" in docs/storage-format.md.
func (d *Dir) refuseNewer() error {
	var newer error
	note := func(path string, err error) {
		if newer == nil && errors.Is(err, format.ErrNewer) {
			newer = fmt.Errorf("%s is %w", path, err)
		}
	}
	for _, generation := range d.names(checkpointsName) {
		for _, name := range d.names(checkpointsName, generation) {
			path := d.join(checkpointsName, generation, name)
			note(path, checkSealed(d.fs, path, checkpointMagic))
		}
	}
	for _, name := range d.names(journalsName) {
		path := d.join(journalsName, name)
		note(path, journal.CheckHeader(d.fs, path))
	}
	for _, name := range d.names(logsName) {
		if strings.HasSuffix(name, unplacedSuffix) {
			path := d.join(logsName, name)
			note(path, checkSealed(d.fs, path, unplacedMagic))
		}
	}
	return newer
}

// names lists a subdirectory, if that can be done.
func (d *Dir) names(dir ...string) []string {
	names, _ := d.fs.List(d.join(dir...))
	return names
}

// checkSealed believes a header that names a newer version only if the checksum holds.
func checkSealed(fsys netio.FS, path string, magic format.Magic) error {
	return withFile(fsys, path, 0, func(f netio.File) error {
		header := make([]byte, format.HeaderSize)
		if _, err := f.ReadAt(header, 0); err != nil {
			return err
		}
		err := magic.Check(header)
		if size, _ := f.Size(); err != nil && !format.Sealed(f, size) {
			return format.ErrDamaged
		}
		return err
	})
}
