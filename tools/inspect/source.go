package inspect

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"millrace/coordinator/controller/quorum"
	"millrace/coordinator/controller/raftlog"
	"millrace/engine"
	"millrace/engine/overlay"
	"millrace/netio"
	"millrace/tools/cli/serve"
)

// readOnly opens files so that the kernel refuses to change them.
type readOnly struct{}

func (readOnly) Open(path string, _ netio.OpenMode) (netio.File, error) {
	f, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	return readOnlyFile{f}, nil
}

func (readOnly) List(dir string) ([]string, error) {
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	names, err := f.Readdirnames(0)
	slices.Sort(names)
	return names, errors.Join(err, f.Close())
}

func openRegular(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // A pipe must not hang us.
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

type readOnlyFile struct{ *os.File }

func (f readOnlyFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (readOnlyFile) Allocate(_, _ int64) error { return syscall.EROFS }
func (readOnlyFile) Lock() error               { return syscall.EROFS }

// keepStopped keeps any node from starting in a directory until release. If one runs there already, it says so.
func keepStopped(dir string) (release func(), inUse bool) {
	f, err := openRegular(engine.LockPath(dir))
	if err != nil {
		return func() {}, false
	}
	err = unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB)
	return func() { _ = f.Close() }, errors.Is(err, unix.EWOULDBLOCK)
}

func warnIfInUse(cmd *cobra.Command, dir string) bool {
	release, inUse := keepStopped(dir)
	if release(); inUse {
		notef(cmd, "a node is using %s, so this may be out of date, and a file that changes meanwhile may look damaged; stop the node to be sure", dir)
	}
	return inUse
}

// A directory is a data directory under inspection.
type directory struct {
	*engine.Inspection
	inUse bool
	// metadata is nil unless the directory should hold the log. A missing one counts as damaged.
	metadata *quorum.Inspection
}

func openDirectories(cmd *cobra.Command) ([]*directory, error) {
	local, err := serve.ReadLocal(cmd)
	if err != nil {
		return nil, err
	}
	var dirs []*directory
	for _, path := range local.Node.DataDirs {
		inUse := warnIfInUse(cmd, path)
		d, err := openDirectory(path)
		if err != nil {
			return nil, err
		}
		d.inUse, dirs = inUse, append(dirs, d)
	}
	return dirs, nil
}

func openDirectory(path string) (_ *directory, err error) {
	d := new(directory)
	if d.Inspection, err = engine.Inspect(readOnly{}, path, time.Now()); err != nil {
		return nil, err
	}
	d.metadata, err = readMetadata(d.metadataPath())
	if id := d.Identity; errors.Is(err, fs.ErrNotExist) {
		if err = nil; id.Started && id.ID == id.Dirs[0] {
			if d.metadata, err = quorum.Inspect(strings.NewReader(""), 0); err == nil {
				d.metadata.Damage = errors.New("it is missing")
			}
		}
	}
	return d, err
}

func (d *directory) metadataPath() string { return filepath.Join(d.MetadataDir(), raftlog.Name) }

func readMetadata(path string) (_ *quorum.Inspection, err error) {
	f, err := overlay.New(readOnly{}).Open(path, 0) // So that a bad sector is damage like any other.
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	return quorum.Inspect(f, size)
}

// findings are those that concern no single partition. Logs may add to them.
func (d *directory) findings() []finding {
	var all []finding
	for _, f := range slices.Concat(d.Findings, metadataFindings(d.metadataPath(), d.metadata)) {
		all = append(all, newFinding(f, nil))
	}
	return all
}

func metadataFindings(path string, log *quorum.Inspection) []engine.Finding {
	switch {
	case log != nil && log.Damage != nil:
		return []engine.Finding{{Severity: engine.Damage, Path: path, Cause: log.Damage.Error()}}
	case log != nil && log.Torn > 0:
		return []engine.Finding{{Severity: engine.Torn, Path: path, Cause: "the last write is unfinished, and a start cuts it",
			Position: engine.Position(len(log.Sound)), Bytes: engine.Position(log.Torn)}}
	}
	return nil
}
