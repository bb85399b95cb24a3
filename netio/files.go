package netio

import (
	"errors"
	"io/fs"
	"path/filepath"
)

// ReadFile returns the whole of a file.
func ReadFile(fsys FS, path string) (data []byte, err error) {
	f, err := fsys.Open(path, 0)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	size, err := f.Size()
	if err != nil || size == 0 {
		return nil, err
	}
	data = make([]byte, size)
	if _, err := f.ReadAt(data, 0); err != nil {
		return nil, err
	}
	return data, nil
}

// WriteFile makes data the whole of a file, and syncs it but not its name.
func WriteFile(fsys FS, path string, data []byte) (err error) {
	f, err := fsys.Open(path, Create)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if err := f.Truncate(0); err != nil {
		return err
	}
	if _, err := f.WriteAt(data, 0); err != nil {
		return err
	}
	return f.Sync()
}

// ReplaceFile durably makes data the whole of a file. A crash leaves the old
// contents or the new, and perhaps a file named path + ".tmp".
func ReplaceFile(fsys FS, path string, data []byte) error {
	if err := WriteFile(fsys, path+".tmp", data); err != nil {
		return errors.Join(err, RemoveFile(fsys, path+".tmp")) // It may hold the disk's last space.
	}
	if err := fsys.Rename(path+".tmp", path); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

// EnsureDir makes a directory and its missing parents. The name is synced even
// if it was there: a process that crashed may have left it only in the cache.
func EnsureDir(fsys FS, path string) error {
	path = filepath.Clean(path)
	parent := filepath.Dir(path)
	err := fsys.Mkdir(path)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = EnsureDir(fsys, parent); err == nil {
			err = fsys.Mkdir(path)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return fsys.SyncDir(parent)
}

// RemoveDir deletes a directory of plain files. A missing one is no error.
func RemoveDir(fsys FS, dir string) error {
	names, err := fsys.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := RemoveFile(fsys, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return fsys.Remove(dir)
}

// RemoveFile deletes a file. A missing one is no error.
func RemoveFile(fsys FS, path string) error {
	if err := fsys.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
