package machine

import (
	"context"
	"strings"
	"time"
)

// reportPause is a little more than the kernel waits between two rounds of reports.
const reportPause = 2500 * time.Millisecond

// AwaitFreePageReports waits until the kernel has handed the memory that was just freed
// back to the hypervisor, which stalls the disk for tens of milliseconds at a time. It
// returns at once on a machine that makes no such reports.
func AwaitFreePageReports(ctx context.Context) error {
	last, since := FreePageReports(), time.Now()
	return Await(ctx, "free pages to be reported", 100*time.Millisecond, time.Minute, func() bool {
		if now := FreePageReports(); now != last {
			last, since = now, time.Now()
		}
		return last == "" || time.Since(since) > reportPause
	})
}

// FreePageReports changes whenever the kernel hands memory back to the hypervisor.
func FreePageReports() string { return freePageReports(text("/proc/interrupts")) }

// freePageReports is the line that counts the virtio balloon's reports, if there is one.
func freePageReports(interrupts string) string {
	for line := range strings.Lines(interrupts) {
		if strings.Contains(line, "reporting_vq") {
			return line
		}
	}
	return ""
}
