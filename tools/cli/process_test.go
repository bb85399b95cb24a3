package cli_test

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

const patience = time.Minute

type processesKey struct{}

// processes are the commands that one script runs in the background.
type processes struct {
	env    []string
	byName map[string]*process
}

type process struct {
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	stdout  *os.File
	exited  chan struct{}
	printed chan struct{}

	mu     sync.Mutex
	output []byte // Both stdout and stderr.
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output = append(p.output, b...)
	select {
	case p.printed <- struct{}{}:
	default:
	}
	return len(b), nil
}

func (p *process) text() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.output)
}

func lookUp(ts *testscript.TestScript, name string) *process {
	return ts.Value(processesKey{}).(*processes).byName[name]
}

// start NAME ARG... runs millrace in the background, with its stdin held open.
func start(ts *testscript.TestScript, _ bool, args []string) {
	all := ts.Value(processesKey{}).(*processes)
	p := &process{cmd: command(ts, args[1:]), exited: make(chan struct{}), printed: make(chan struct{}, 1)}
	reader, writer, err := os.Pipe()
	ts.Check(err)
	p.stdout, p.cmd.Stdout, p.cmd.Stderr = reader, writer, p
	p.stdin, err = p.cmd.StdinPipe()
	ts.Check(err)
	ts.Check(p.cmd.Start())
	ts.Check(writer.Close())
	go func() {
		_, _ = io.Copy(p, reader) // It fails after a hangup.
		_ = p.cmd.Wait()          // ProcessState keeps the outcome.
		close(p.exited)
	}()
	all.byName[args[0]] = p
	ts.Defer(func() {
		_ = p.cmd.Process.Kill() // It fails if the process has ended.
		<-p.exited
		ts.Logf("output of %s:\n%.4000s", args[0], p.text())
	})
}

// await NAME PATTERN waits until a process has printed a match.
func await(ts *testscript.TestScript, _ bool, args []string) {
	lookUp(ts, args[0]).await(ts, "(?m)"+args[1])
}

func (p *process) await(ts *testscript.TestScript, pattern string) []string {
	re, deadline := regexp.MustCompile(pattern), time.After(patience)
	for ended := false; ; {
		if match := re.FindStringSubmatch(p.text()); match != nil {
			return match
		}
		if ended {
			ts.Fatalf("no match for %#q in:\n%s", pattern, p.text())
		}
		select {
		case <-p.printed:
		case <-p.exited:
			ended = true
		case <-deadline:
			ended = true
		}
	}
}

// send NAME LINE types a line.
func send(ts *testscript.TestScript, _ bool, args []string) {
	_, err := io.WriteString(lookUp(ts, args[0]).stdin, args[1]+"\n")
	ts.Check(err)
}

// signal NAME SIGNAL sends a signal. After STOP it waits until the process stands still.
func sendSignal(ts *testscript.TestScript, _ bool, args []string) {
	target := lookUp(ts, args[0]).cmd.Process
	ts.Check(target.Signal(unix.SignalNum("SIG" + args[1])))
	if args[1] == "STOP" {
		ts.Check(unix.Waitid(unix.P_PID, target.Pid, new(unix.Siginfo), unix.WSTOPPED, nil))
	}
}

// hangup NAME stops reading a process's stdout.
func hangUp(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(lookUp(ts, args[0]).stdout.Close())
}

// exits NAME STATUS waits for a process to end, and makes its output the script's stdout.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	p := lookUp(ts, args[0])
	select {
	case <-p.exited:
	case <-time.After(patience):
		ts.Fatalf("still running, after printing:\n%s", p.text())
	}
	_, err := io.WriteString(ts.Stdout(), p.text())
	ts.Check(err)
	if strconv.Itoa(p.cmd.ProcessState.ExitCode()) != args[1] {
		ts.Fatalf("ended with %v", p.cmd.ProcessState)
	}
}

func command(ts *testscript.TestScript, args []string) *exec.Cmd {
	cmd := exec.Command("millrace", args...)
	cmd.Dir = ts.MkAbs(".")
	for _, name := range []string{"MILLRACE_BROKERS", "MILLRACE_USER", "MILLRACE_PASSWORD", "MILLRACE_SUPERUSER_PASSWORD"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	cmd.Env = append(cmd.Env, ts.Value(processesKey{}).(*processes).env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// eventually PATTERN ARG... runs millrace until its stdout matches, and keeps that.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	re := regexp.MustCompile("(?m)" + args[0])
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		output, err := command(ts, args[1:]).Output()
		if err == nil && re.Match(output) {
			_, err = ts.Stdout().Write(output)
			ts.Check(err)
			return
		}
		if time.Since(began) > patience {
			ts.Fatalf("no match (%v) in:\n%.4000s", err, output)
		}
	}
}

// unread N ARG... runs millrace into a pipe whose reader leaves after N bytes.
func unread(ts *testscript.TestScript, _ bool, args []string) {
	cmd := command(ts, args[1:])
	pipe, err := cmd.StdoutPipe()
	ts.Check(err)
	ts.Check(cmd.Start())
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	_, err = io.CopyN(ts.Stdout(), pipe, number(ts, args[0]))
	ts.Check(errors.Join(err, pipe.Close(), cmd.Wait()))
}
