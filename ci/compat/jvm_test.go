package compat

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"millrace/ci/node"
)

// A jvm runs Java programs one after another, and saves each the seconds of a start.
type jvm struct {
	mu       sync.Mutex
	cmd      *exec.Cmd
	commands io.Writer
	answers  *bufio.Reader
	stderr   node.Output
}

func startJVM(t *testing.T) *jvm {
	j := &jvm{cmd: exec.CommandContext(t.Context(), "java", append(node.JavaOptions(node.KafkaJars(t)), "testdata/Host.java")...)}
	j.cmd.Stderr, j.cmd.SysProcAttr = &j.stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	commands, commandsErr := j.cmd.StdinPipe()
	answers, answersErr := j.cmd.StdoutPipe()
	check(t, errors.Join(commandsErr, answersErr, j.cmd.Start()))
	j.commands, j.answers = commands, bufio.NewReader(answers)
	t.Cleanup(func() { _ = j.cmd.Wait() }) // The end of the test has killed it.
	return j
}

// run calls a class's main. If that fails, the error holds all that it printed.
func (j *jvm) run(t *testing.T, class string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	j.mu.Lock()
	defer j.mu.Unlock()
	defer time.AfterFunc(node.Patience, func() { _ = j.cmd.Process.Signal(syscall.SIGTERM) }).Stop() // It explains itself.
	defer time.AfterFunc(node.Patience+10*time.Second, func() { _ = j.cmd.Process.Kill() }).Stop()
	fmt.Fprintln(j.commands, class+"\t"+strings.Join(args, "\t"))
	answer, err := j.answers.ReadString('\n')
	if err != nil {
		_ = j.cmd.Wait() // For the last of its stderr.
		t.Fatalf("the JVM died or hung in %s %v: %v\n%.32000s", class, args, err, &j.stderr)
	}
	f := strings.Split(answer, "\t")
	stdout, stderr = decodeBase64(t, f[1]), decodeBase64(t, f[2])
	if f[0] != "0" {
		err = fmt.Errorf("%s ended with status %s:\n%.2000s\n%.4000s", class, f[0], stdout, stderr)
	}
	return stdout, stderr, err
}

func decodeBase64(t *testing.T, text string) string {
	decoded, err := base64.StdEncoding.DecodeString(text)
	check(t, err)
	return string(decoded)
}
