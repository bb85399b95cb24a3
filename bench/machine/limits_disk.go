package machine

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// DurableWrites times 4 KiB writes, one at a time, that return once they are on the
// medium. They overwrite, so the filesystem has nothing of its own to record.
func (d *Disk) DurableWrites(ctx context.Context, window time.Duration) (times []time.Duration, err error) {
	const block, size = 4 << 10, 16 << 20
	err = d.withDirectFile(unix.O_DSYNC, size, func(f *os.File, buf []byte) error {
		if _, err := f.Write(buf); err != nil {
			return err
		}
		var at int64
		times, err = repeat(ctx, window, func() error {
			at = (at + block) % size
			_, err := f.WriteAt(buf[at:at+block], at)
			return err
		})
		return err
	})
	return times, err
}

// Bandwidth writes a new file of up to size bytes, in order and with the device's
// queue kept full, and syncs it. It returns the bytes a second.
func (d *Disk) Bandwidth(ctx context.Context, window time.Duration, size int64) (rate float64, err error) {
	const chunk, depth = 4 << 20, 4
	err = d.withDirectFile(0, chunk, func(f *os.File, buf []byte) error {
		if err := unix.Fallocate(int(f.Fd()), 0, 0, size); err != nil {
			return os.NewSyscallError("fallocate", err)
		}
		var next atomic.Int64
		began := time.Now()
		err := together(depth, func(int) (err error) {
			for err == nil && ctx.Err() == nil && time.Since(began) < window && next.Load() < size {
				_, err = f.WriteAt(buf, next.Add(chunk)-chunk)
			}
			return err
		})
		err = errors.Join(err, f.Sync(), context.Cause(ctx))
		rate = float64(next.Load()) / time.Since(began).Seconds()
		return err
	})
	return rate, err
}

// withDirectFile lends a new file that bypasses the cache, and aligned random bytes.
func (d *Disk) withDirectFile(flag, bufSize int, use func(*os.File, []byte) error) (err error) {
	buf, err := unix.Mmap(-1, 0, bufSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	defer func() { err = errors.Join(err, unix.Munmap(buf)) }()
	_, _ = rand.Read(buf) // It cannot fail.
	f, err := os.OpenFile(filepath.Join(d.Dir, "probe"), os.O_WRONLY|os.O_CREATE|os.O_EXCL|unix.O_DIRECT|flag, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(use(f, buf), f.Close(), os.Remove(f.Name()))
}

// repeat times each call of step, from one call up to as many as fit in the window.
func repeat(ctx context.Context, window time.Duration, step func() error) ([]time.Duration, error) {
	var times []time.Duration
	for end := time.Now().Add(window); ; {
		began := time.Now()
		err := errors.Join(step(), context.Cause(ctx))
		times = append(times, time.Since(began))
		if err != nil || began.After(end) {
			return times, err
		}
	}
}

// together runs n calls of work at once.
func together(n int, work func(i int) error) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = work(i) })
	}
	wg.Wait()
	return errors.Join(errs...)
}
