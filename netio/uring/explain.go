package uring

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// explain says why a ring could not be opened and what an operator can do, given
// the value of kernel.io_uring_disabled.
func explain(err error, disabled string) error {
	var why string
	switch refused := errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES); {
	case refused && disabled == "1":
		why = `kernel.io_uring_disabled is 1; run in the group that kernel.io_uring_group names, or run "sysctl kernel.io_uring_disabled=0"`
	case refused && disabled == "2":
		why = `kernel.io_uring_disabled is 2; run "sysctl kernel.io_uring_disabled=0"`
	case refused:
		why = "a seccomp profile or security module refuses it, as Docker's default profile does; allow io_uring_setup, io_uring_enter and io_uring_register"
	case errors.Is(err, unix.ENOSYS):
		why = "this kernel lacks it, or a sandbox hides it; use Linux 5.19 or later, built with CONFIG_IO_URING"
	case errors.Is(err, unix.EINVAL):
		why = "this kernel is too old; use Linux 5.19 or later"
	case errors.Is(err, unix.ENOMEM):
		why = `there is too little locked memory for even a small ring; raise the limit with "ulimit -l 8192", or LimitMEMLOCK=8M under systemd`
	case errors.Is(err, unix.EMFILE):
		why = `the process has no descriptor left; raise the limit with "ulimit -n"`
	default:
		return fmt.Errorf("io_uring is unusable: %w", err)
	}
	return fmt.Errorf("io_uring is unusable (%w): %s", err, why)
}

// disabledSetting is kernel.io_uring_disabled, or empty before Linux 6.6.
func disabledSetting() string {
	value, _ := os.ReadFile("/proc/sys/kernel/io_uring_disabled")
	return strings.TrimSpace(string(value))
}
