package uring

import (
	"testing"

	"golang.org/x/sys/unix"
)

// Only some kernels count a ring as locked memory, so a filter plays one that does.
func TestRingShrinksUntilTheKernelTakesIt(t *testing.T) {
	inChild(t, func() {
		const firstArgument = 16 // Its low half, in struct seccomp_data.
		install(t, []unix.SockFilter{
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
			{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_IO_URING_SETUP, Jf: 3},
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: firstArgument},
			{Code: unix.BPF_JMP | unix.BPF_JGT | unix.BPF_K, K: minEntries, Jf: 1},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOMEM)},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		})
		must(t, startAndStop(1))
	})
}

func TestFirstRingLeavesLockedMemoryForTheOthers(t *testing.T) {
	inChild(t, func() {
		const limit = 64 << 10
		must(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: limit, Max: limit}))
		if entries := len(newRig(t, Config{}).ring.sqes); entries*lockedBytesPerEntry > limit/4 {
			t.Fatalf("one ring took %d entries", entries)
		}
	})
}
