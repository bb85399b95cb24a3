package ecosystem

import (
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"millrace/ci/node"
)

// Patience bounds a wait for a program, which may sit out a session timeout or two.
const Patience = 5 * time.Minute

// A Program is a process that ends with the test at the latest. After a failure, its
// output is kept in a file and the end of it is shown.
type Program struct {
	t      *testing.T
	name   string
	cmd    *exec.Cmd
	output node.Output
	exited chan struct{}
}

// Java is the command for a JVM with a small heap and a quick start. The arguments are
// any further options, the main class, and its own.
func Java(classPath string, args ...string) *exec.Cmd {
	return exec.Command("java", append(node.JavaOptions(classPath), args...)...)
}

// A shell script's "&" starts us with SIGINT ignored. Programs would inherit that, and Python
// would never see the signal. One that we catch, and drop, has its default effect on them.
func init() {
	if signal.Ignored(syscall.SIGINT) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGINT)
	}
}

// Start runs a command in a process group of its own. The name must suit a file.
func Start(t *testing.T, name string, cmd *exec.Cmd) *Program {
	t.Helper()
	p := &Program{t: t, name: name, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	node.Check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // ProcessState keeps the outcome.
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		node.KeepIfFailed(t, name, p.Output())
	})
	return p
}

// Output is all that the program has printed, on both streams.
func (p *Program) Output() string { return p.output.String() }

// Pid is the id of its process.
func (p *Program) Pid() int { return p.cmd.Process.Pid }

// Exited reports whether the program has ended.
func (p *Program) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Await polls until done reports true, and fails the test if the program ends before.
func (p *Program) Await(what string, done func() bool) {
	p.t.Helper()
	for start := time.Now(); ; time.Sleep(min(2*time.Millisecond+time.Since(start)/10, 200*time.Millisecond)) {
		switch exited := p.Exited(); {
		case done():
			return
		case exited:
			p.t.Fatalf("waiting for %s: %s ended with %v", what, p.name, p.cmd.ProcessState)
		case time.Since(start) > Patience:
			p.t.Fatalf("waited %v for %s", Patience, what)
		}
	}
}

// AwaitOutput waits until the program has printed the text.
func (p *Program) AwaitOutput(text string) {
	p.t.Helper()
	p.Await(p.name+" to print "+text, func() bool { return strings.Contains(p.Output(), text) })
}

// Wait fails the test unless the program ends with status 0, and returns its output.
func (p *Program) Wait() string {
	p.t.Helper()
	p.Await(p.name+" to end", p.Exited)
	if !p.cmd.ProcessState.Success() {
		p.t.Fatalf("%s ended with %v", p.name, p.cmd.ProcessState)
	}
	return p.Output()
}

// Signal sends a signal to a program that must be running.
func (p *Program) Signal(s syscall.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(s); err != nil {
		p.t.Fatalf("signalling %s: %v", p.name, err)
	}
}

// Stop sends SIGTERM and waits for the end. It takes any status, since a JVM's is then 143.
func (p *Program) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.Await(p.name+" to stop", p.Exited)
}

// Kill sends SIGKILL to the program and its children, and waits for the end.
func (p *Program) Kill() {
	if !p.Exited() {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // It fails only if they have just ended.
	}
	<-p.exited
}
