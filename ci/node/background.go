package node

import (
	"io"
	"os/exec"
	"syscall"
	"testing"
)

// Background starts a program that runs until stop is called. stop sends SIGTERM, and
// fails the test unless the program was still running and then exits with status 0.
func Background(t *testing.T, stdout io.Writer, program string, args ...string) (stop func()) {
	t.Helper()
	var stderr Output
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState keeps the outcome.
		close(exited)
	}()
	t.Cleanup(func() {
		<-exited
		if t.Failed() {
			t.Logf("%.500s: %v\n%.4000s", cmd, cmd.ProcessState, &stderr)
		}
	})
	return func() {
		t.Helper()
		if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
			t.Fatalf("stopping %s: %v", program, err)
		}
		Await(t, program+" to stop", func() bool { return closed(exited) })
		if !cmd.ProcessState.Success() {
			t.Fatalf("%s stopped with %v", program, cmd.ProcessState)
		}
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
