package node

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Patience bounds every wait. It is long because only a hang should reach it.
const Patience = 2 * time.Minute

// Context ends with the test, or after Patience.
func Context(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Await polls until done reports true, less often as the wait grows.
func Await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(2*time.Millisecond + min(time.Since(start)/10, 200*time.Millisecond)) {
		if time.Since(start) > Patience {
			t.Fatalf("waited %v for %s", Patience, what)
		}
	}
}

// Run runs a program to its end and returns its standard output. A failure fails
// the test.
func Run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(Context(t), program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Run(); err != nil {
		t.Fatalf("%.500s: %v\n%.2000s\n%.4000s", cmd, err, &stdout, &stderr)
	}
	return stdout.String()
}

// Check fails the test on an error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// KeepIfFailed shows the end of a long output, and leaves all of it in a file.
func KeepIfFailed(t *testing.T, name, output string) {
	if !t.Failed() {
		return
	}
	f, err := os.CreateTemp("", "millrace-"+name+"-*.log")
	Check(t, err)
	_, err = f.WriteString(output)
	Check(t, errors.Join(err, f.Close()))
	lines := slices.Collect(strings.Lines(output))
	t.Logf("the output of %s is in %s, and ends:\n%s", name, f.Name(), strings.Join(lines[max(0, len(lines)-8):], ""))
}

// Output collects what a process prints, and may be read while it runs.
type Output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}
