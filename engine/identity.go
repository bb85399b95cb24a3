package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"millrace/engine/format"
	"millrace/netio"
)

const identityMagic format.Magic = "MILLRACE"

var errLocked = errors.New("locked by another process, or given twice")

// An identity says whose a data directory is.
type identity struct {
	cluster [16]byte
	node    int32
	self    [16]byte
	// started is set once the node has been ready for clients. Until then nothing
	// can have been acknowledged, so whatever is missing may be made.
	started bool
	roster
}

// hasRun reports whether the node has been ready for clients, if not yet with this directory.
func (id identity) hasRun() bool { return id.started || id.revision > 0 }

func (id identity) encode() []byte {
	w := format.Writer(identityMagic.Header())
	w.UUID(id.cluster)
	w.Int32(id.node)
	w.UUID(id.self)
	w.Bool(id.started)
	w.Int32(id.revision)
	w.Count(len(id.members))
	for _, m := range id.members {
		w.UUID(m.id)
		w.Text(m.path)
	}
	return format.Seal(w)
}

func decodeIdentity(file []byte) (identity, error) {
	r, err := identityMagic.Unseal(file)
	if err != nil {
		return identity{}, err
	}
	id := identity{cluster: r.UUID(), node: r.Int32(), self: r.UUID(), started: r.Bool(), roster: roster{revision: r.Int32()}}
	for n := r.Count(); n > 0 && !r.Short(); n-- {
		id.members = append(id.members, member{r.UUID(), r.Text()})
	}
	return id, r.Finish()
}

func (d *Dir) formatted() bool { return len(d.identity.members) > 0 }

// identify locks a formatted directory and reads its identity. It leaves any
// other as it found it, since that may be the mount point of a missing disk.
func (d *Dir) identify() error {
	names, err := d.fs.List(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read data directory: %w", err)
	}
	if !slices.Contains(names, identityName) {
		if slices.Contains(names, logsName) || slices.Contains(names, metadataName) || slices.Contains(names, checkpointsName) {
			return fmt.Errorf("%s holds data but no %q file, and is left untouched. Restore that file, or pick another --data-dir", d.path, identityName)
		}
		return nil
	}
	if err := d.takeLock(); err != nil {
		return err
	}
	d.identity, err = readIdentity(d.fs, d.path)
	return err
}

func readIdentity(fsys netio.FS, dir string) (identity, error) {
	path := filepath.Join(dir, identityName)
	file, err := netio.ReadFile(fsys, path)
	if err != nil {
		return identity{}, err
	}
	id, err := decodeIdentity(file)
	if err != nil {
		return identity{}, fmt.Errorf("%s is %w", path, err)
	}
	return id, nil
}

func (d *Dir) takeLock() (err error) {
	if d.lock != nil {
		return nil
	}
	if d.lock, err = d.fs.Open(d.join(lockName), netio.Create); err != nil {
		return fmt.Errorf("cannot use data directory: %w", err)
	}
	if err = d.lock.Lock(); errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("data directory %s is %w. Stop that process, or pick another --data-dir", d.path, errLocked)
	}
	return err
}

// create makes the directory, and syncs every name on the way to it: a start that
// was cut short may have made one of them and left it only in the cache.
func (d *Dir) create() error {
	if err := netio.EnsureDir(d.fs, d.path); err != nil {
		return err
	}
	for dir := filepath.Dir(filepath.Clean(d.path)); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		// A directory that we may not read, or that cannot be synced, holds no name of our making.
		err := d.fs.SyncDir(filepath.Dir(dir))
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.EROFS) {
			return err
		}
	}
	return nil
}

func (d *Dir) format(id identity) error {
	if err := d.create(); err != nil {
		return fmt.Errorf("cannot create data directory: %w", err)
	}
	if err := d.takeLock(); err != nil {
		return err
	}
	if err := d.identify(); err != nil {
		return err
	}
	if d.formatted() {
		return fmt.Errorf("data directory %s was just formatted by another process. Pick another --data-dir", d.path)
	}
	d.logger.Info("formatting a new data directory", "dir", d.path)
	return d.writeIdentity(id)
}

func (d *Dir) writeIdentity(id identity) error {
	d.identity = id
	return netio.ReplaceFile(d.fs, d.join(identityName), id.encode())
}
