package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Neither mkfs may discard, which would undo the image's allocation, nor leave
// work for the background.
var mkfsFlags = map[string][]string{
	"ext4": {"-q", "-b", "4096", "-E", "nodiscard,lazy_itable_init=0,lazy_journal_init=0"},
	"xfs":  {"-q", "-K"},
}

// MountImage makes an ext4 or XFS image in dir and mounts it there, through a loop
// device with direct IO, so that nothing is cached twice. Call IsolateMounts first.
func MountImage(ctx context.Context, dir, filesystem string, size int64) (*Disk, error) {
	image, point := filepath.Join(dir, "image"), filepath.Join(dir, "mount")
	if err := errors.Join(allocate(image, size), os.Mkdir(point, 0o700)); err != nil {
		return nil, err
	}
	if err := run(exec.CommandContext(ctx, "mkfs."+filesystem, append(mkfsFlags[filesystem], image)...)); err != nil {
		return nil, err
	}
	// This loop device frees itself when it is unmounted.
	if err := run(exec.Command("mount", "-o", "loop", image, point)); err != nil {
		return nil, err
	}
	d, err := DiskOf(point)
	if err == nil {
		err = run(exec.CommandContext(ctx, "losetup", "--direct-io=on", "/dev/"+d.Device()))
	}
	if err != nil {
		return nil, errors.Join(err, Unmount(point))
	}
	return d, nil
}

// Unmount undoes MountImage, given its disk's directory.
func Unmount(point string) error {
	var err error
	// The kernel closes a dead process's ring, and so its files, a little later.
	waited := Await(context.Background(), point+" to fall idle", 20*time.Millisecond, time.Minute, func() bool {
		err = unix.Unmount(point, 0)
		return !errors.Is(err, unix.EBUSY)
	})
	return errors.Join(waited, os.NewSyscallError("umount", err))
}

func allocate(path string, size int64) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("fallocate", unix.Fallocate(int(f.Fd()), 0, 0, size)), f.Close())
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return nil
}
