package cli

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func isTerminal(file *os.File) bool {
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}

// readerLeft reports whether file is a pipe that nobody reads any more. It lets
// "consume | head" end without waiting for another record to write.
func readerLeft(file *os.File) bool {
	fds := []unix.PollFd{{Fd: int32(file.Fd())}}
	_, err := unix.Poll(fds, 0)
	return err == nil && fds[0].Revents&unix.POLLERR != 0
}

// unreadBytes is how much lies in file, if it is a pipe.
func unreadBytes(file *os.File) int64 {
	if info, err := file.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return 0
	}
	n, _ := unix.IoctlGetUint32(int(file.Fd()), unix.TIOCINQ) // FIONREAD, which every pipe answers.
	return int64(n)
}

// awaitReader waits, for a while, until a pipe is empty or its reader has left.
func awaitReader(file *os.File, limit time.Duration) {
	for began := time.Now(); unreadBytes(file) > 0 && !readerLeft(file) && time.Since(began) < limit; {
		time.Sleep(5 * time.Millisecond)
	}
}
