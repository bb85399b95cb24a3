package node

import (
	"cmp"
	"flag"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Root is the repository, seen from a test's directory.
const Root = "../.."

// Binary is the program under test.
var Binary = flag.String("binary", builtBinary(), "the millrace binary to test")

// builtBinary is what "make build" writes, seen from a package of this module or from one below that.
func builtBinary() string {
	if _, err := os.Stat(Root + "/ci/go.mod"); err != nil {
		return Root + "/../bin/millrace"
	}
	return Root + "/bin/millrace"
}

var (
	kafkaLine = regexp.MustCompile(`(?m)^\s*kafka:\s+([\d.]+:\d+)\s`)
	httpLine  = regexp.MustCompile(`(?m)^\s*http:\s+([\d.]+:\d+)\s`)
)

// Config says how to run "millrace serve".
type Config struct {
	DataDir string
	// Args follow the addresses and a small journal, and may override the latter.
	Args []string
	// Env is added to the test's environment.
	Env []string
	// Command stands in for Binary. A wrapper must end by executing the broker in
	// its own process.
	Command []string
	// User, if set, is who the process runs as.
	User *syscall.Credential
	// Host, if set, is the address of a cluster's member in place of one on loopback.
	Host string
	// Realm, if set, secures the node.
	Realm *Realm
	// Relayed sends the clients of a secured node's SASLSSL listener through a relay, for Connections.
	Relayed bool

	listen, http string
	site         *site
	// log, if set, gets the output, and takes over showing it after a failure.
	log io.Writer
}

// A Node is one broker process.
type Node struct {
	// Addr is the Kafka listener.
	Addr string
	// Login is for that listener.
	Login Login

	t      *testing.T
	cfg    Config
	cmd    *exec.Cmd
	output *Output
	exited chan struct{}
}

// Start runs a broker and waits until it is ready.
func Start(t *testing.T, cfg Config) *Node {
	t.Helper()
	n, ready := TryStart(t, cfg)
	if !ready {
		t.Fatalf("the broker did not start: %v", n.cmd.ProcessState)
	}
	return n
}

// TryStart runs a broker and waits until it is ready or has exited.
func TryStart(t *testing.T, cfg Config) (n *Node, ready bool) {
	t.Helper()
	n = Launch(t, cfg)
	return n, n.awaitStart()
}

// Launch runs a broker and does not wait for it.
func Launch(t *testing.T, cfg Config) *Node {
	t.Helper()
	cfg.settle(t)
	n := &Node{Addr: cfg.listen, Login: cfg.login(), t: t, cfg: cfg, cmd: cfg.command(), output: new(Output), exited: make(chan struct{})}
	output := io.MultiWriter(n.output, cmp.Or(cfg.log, io.Discard))
	n.cmd.Stdout, n.cmd.Stderr = output, output
	if err := n.cmd.Start(); err != nil {
		t.Fatalf("%v (\"make build\" writes the binary)", err)
	}
	go func() {
		_ = n.cmd.Wait() // ProcessState keeps the outcome.
		close(n.exited)
	}()
	t.Cleanup(n.cleanUp)
	return n
}

func (n *Node) awaitStart() (ready bool) {
	n.t.Helper()
	Await(n.t, "the broker to start", func() bool {
		ready = n.Ready()
		return ready || n.Exited()
	})
	return ready
}

// Restart runs a broker that has exited again, on the same data and Kafka address,
// so that its clients find it.
func (n *Node) Restart() *Node {
	n.t.Helper()
	cfg := n.cfg
	cfg.listen = n.Addr
	return Start(n.t, cfg)
}

func (cfg Config) login() Login {
	if cfg.Realm == nil {
		return Login{}
	}
	return cfg.Realm.Admin
}

func (cfg Config) command() *exec.Cmd {
	if cfg.Command == nil {
		cfg.Command = []string{*Binary}
	}
	ports, env := []string{"--listen", cmp.Or(cfg.listen, "127.0.0.1:0"), "--http", cmp.Or(cfg.http, "127.0.0.1:0")}, os.Environ()
	if admin := cfg.login(); cfg.site != nil {
		ports, env = cfg.site.flags(admin), append(env, "MILLRACE_SUPERUSER_PASSWORD="+admin.Password)
	}
	argv := slices.Concat(cfg.Command, []string{"serve", "--data-dir", cfg.DataDir, "--set", "journal.bytes=8MiB"}, ports, cfg.Args)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = slices.Concat(env, cfg.Env)
	// A test that times out runs no clean-up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Credential: cfg.User}
	return cmd
}

// Ready reports whether the broker says that clients can produce.
func (n *Node) Ready() bool {
	if s := n.cfg.site; s != nil {
		return strings.Contains(n.Output(), " is ready.\n") && n.readyAt("https://"+s.http)
	}
	kafka, web := kafkaLine.FindStringSubmatch(n.Output()), httpLine.FindStringSubmatch(n.Output())
	if kafka == nil || web == nil {
		return false
	}
	n.Addr = kafka[1]
	return n.readyAt("http://" + web[1])
}

func (n *Node) readyAt(url string) bool {
	client := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: n.Login.TLS}}
	resp, err := client.Get(url + "/readyz")
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// Process is the broker's process.
func (n *Node) Process() *os.Process { return n.cmd.Process }

// Output is all that the broker has printed.
func (n *Node) Output() string { return n.output.String() }

// Exited reports whether the process has ended.
func (n *Node) Exited() bool { return closed(n.exited) }

// ExitCode is the status of a process that has exited.
func (n *Node) ExitCode() int { return n.cmd.ProcessState.ExitCode() }

// Stop sends SIGTERM, and fails the test unless the broker exits with status 0.
func (n *Node) Stop() {
	n.t.Helper()
	if err := n.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		n.t.Fatalf("stopping the broker: %v", err)
	}
	Await(n.t, "the broker to stop", n.Exited)
	if n.ExitCode() != 0 {
		n.t.Fatalf("the broker stopped with %v", n.cmd.ProcessState)
	}
}

// Kill sends SIGKILL and waits for the process to end.
func (n *Node) Kill() {
	_ = n.cmd.Process.Kill() // It fails only if the process has ended.
	<-n.exited
}

func (n *Node) cleanUp() {
	n.Kill()
	if n.t.Failed() && n.cfg.log == nil {
		n.t.Logf("output of broker %d:\n%.8000s", n.cmd.Process.Pid, n.Output())
	}
}
