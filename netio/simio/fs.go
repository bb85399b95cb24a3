package simio

import (
	"io/fs"
	"maps"
	"math"
	"slices"
	"syscall"

	"millrace/netio"
)

// A fileSystem is a view of a machine's disk: a process's, where every call
// yields, or the immediate one of Machine.FS.
type fileSystem struct {
	machine *Machine
	process *Process // Nil in the immediate view.
}

// wait returns when an operation is due to take effect, with its injected error.
func (s *fileSystem) wait(op DiskOp, path string) error {
	if s.process == nil {
		return nil
	}
	return s.process.block(op, path)
}

// do waits for an operation's turn and then runs it.
func (s *fileSystem) do(op DiskOp, path string, run func(*disk) error) error {
	err := s.wait(op, path)
	if err == nil {
		err = run(s.machine.disk)
	}
	return pathError(op, path, err)
}

func pathError(op DiskOp, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op.String(), Path: path, Err: err}
}

func (s *fileSystem) Open(path string, mode netio.OpenMode) (f netio.File, err error) {
	op := Open
	if mode&netio.Create != 0 {
		op |= Create
	}
	err = s.do(op, path, func(d *disk) error {
		at, err := d.resolve(path)
		switch {
		case err != nil:
			return err
		case at.node() == nil && mode&netio.Create == 0:
			return syscall.ENOENT
		case at.node() == nil:
			d.change(nameChange{to: at, node: &inode{}})
		case at.node().isDir():
			return syscall.EISDIR
		}
		if mode&netio.Sole != 0 {
			at.node().landStrays(0, math.MaxInt64)
		}
		f = s.newFile(at.node(), path, mode)
		return nil
	})
	return f, err
}

func (s *fileSystem) Mkdir(path string) error {
	return s.do(Mkdir, path, func(d *disk) error {
		at, err := d.resolve(path)
		if err != nil {
			return err
		}
		if at.node() != nil {
			return syscall.EEXIST
		}
		d.change(nameChange{to: at, node: newDirectory()})
		return nil
	})
}

func (s *fileSystem) List(path string) (names []string, err error) {
	err = s.do(Stat, path, func(d *disk) error {
		dir, err := d.findDir(path)
		if err == nil {
			names = slices.Sorted(maps.Keys(dir.entries))
		}
		return err
	})
	return names, err
}

func (s *fileSystem) Rename(fromPath, toPath string) error {
	return s.do(Rename, fromPath, func(d *disk) error {
		from, err := d.find(fromPath)
		if err != nil {
			return err
		}
		to, err := d.resolve(toPath)
		if err != nil || to == from {
			return err
		}
		if old := to.node(); old != nil {
			if err := checkReplace(old, from.node()); err != nil {
				return err
			}
			d.unlink(old)
		}
		d.change(nameChange{from: from, to: to, node: from.node()})
		return nil
	})
}

func checkReplace(old, next *inode) error {
	switch {
	case old.isDir() && !next.isDir():
		return syscall.EISDIR
	case !old.isDir() && next.isDir():
		return syscall.ENOTDIR
	case len(old.entries) > 0:
		return syscall.ENOTEMPTY
	}
	return nil
}

func (s *fileSystem) Remove(path string) error {
	return s.do(Remove, path, func(d *disk) error {
		at, err := d.find(path)
		if err != nil {
			return err
		}
		if len(at.node().entries) > 0 {
			return syscall.ENOTEMPTY
		}
		d.unlink(at.node())
		d.change(nameChange{from: at})
		return nil
	})
}

func (s *fileSystem) SyncDir(path string) error {
	began := s.machine.disk.seq
	return s.do(SyncDir, path, func(d *disk) error {
		dir, err := d.findDir(path)
		if err == nil && d.honoursSync(path) {
			d.persist(func(c nameChange) bool { return c.seq <= began && (c.from.dir == dir || c.to.dir == dir) })
		}
		return err
	})
}

func (s *fileSystem) Space(path string) (free, total int64, err error) {
	err = s.do(Stat, path, func(d *disk) error {
		_, err := d.find(path)
		free, total = max(0, d.capacity-d.used), d.capacity
		if shown, ok := d.shownFree[path]; ok {
			free = min(free, shown)
		}
		return err
	})
	return free, total, err
}
