package cli_test

import (
	"bytes"
	"flag"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"millrace/tools/cli"
)

var otherBroker = flag.String("brokers", "", "run the client scripts against this empty broker, such as Apache Kafka")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"millrace": func() { os.Exit(cli.Main(os.Args[1:])) },
	})
}

// The scripts in testdata/client hold for any broker.
func TestClientScripts(t *testing.T) { runScripts(t, "testdata/client", *otherBroker) }

// The scripts in testdata/node start, stop and freeze Millrace itself.
func TestNodeScripts(t *testing.T) { runScripts(t, "testdata/node", "") }

// The scripts in testdata/cluster run several nodes.
func TestClusterScripts(t *testing.T) { runScripts(t, "testdata/cluster", "") }

// The scripts in testdata/secure need TLS, logins or access rules.
func TestSecureScripts(t *testing.T) { runScripts(t, "testdata/secure", "") }

func runScripts(t *testing.T, dir, brokers string) {
	t.Parallel()
	testdata, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("TZ", "UTC")
			env.Setenv("TESTDATA", testdata)
			env.Values[processesKey{}] = &processes{env: env.Vars, byName: map[string]*process{}}
			env.Values[transactorsKey{}] = map[string]*transactor{}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"start": start, "await": await, "send": send, "signal": sendSignal, "hangup": hangUp, "exits": exits,
			"get": get, "write": write, "truncate": truncate, "scribble": scribble, "occupy": occupy, "reserve": reserve,
			"eventually": eventually, "unread": unread, "member": joinAsMember, "backdate": backdate, "commit": commit,
			"nodes": reserveNodes, "node": startNode, "ready": awaitNodes, "invited": startInvited, "transact": transact, "advised": advised,
			"records": writeRecords, "same": sameRecords,
			"certificates": writeCertificates, "listener": findListener, "password": takePassword, "unescape": setUnescaped,
			"serve": func(ts *testscript.TestScript, _ bool, args []string) {
				if brokers == "" {
					serve(ts, args)
				} else {
					ts.Setenv("MILLRACE_BROKERS", brokers)
				}
			},
		},
	})
}

var quickSettings = []string{
	"group.initial.rebalance.delay.ms=0", "offsets.topic.num.partitions=2", "log.cleaner.backoff.ms=50",
	"transaction.state.log.num.partitions=2",
	"group.consumer.min.heartbeat.interval.ms=100", "group.consumer.heartbeat.interval.ms=100",
}

func quickFlags() []string {
	flags := []string{"--http", "127.0.0.1:0", "--set", "journal.bytes=4MiB"}
	for _, setting := range quickSettings {
		flags = append(flags, "--set", setting)
	}
	return flags
}

// serve ARG... starts a process named broker, and sets $MILLRACE_BROKERS and $HTTP.
func serve(ts *testscript.TestScript, args []string) {
	command := append([]string{"broker", "serve"}, quickFlags()...)
	if !strings.Contains(strings.Join(args, " "), "--listen") {
		command = append(command, "--listen", "127.0.0.1:0")
	}
	start(ts, false, append(command, args...))
	p := lookUp(ts, "broker")
	ts.Setenv("MILLRACE_BROKERS", p.await(ts, `(?m)^ *kafka: +(\S+)$`)[1])
	ts.Setenv("HTTP", p.await(ts, `(?m)^ *http: +(\S+)$`)[1])
}

// get PATH STATUS asks the broker's HTTP port.
func get(ts *testscript.TestScript, _ bool, args []string) {
	resp, err := http.Get("http://" + ts.Getenv("HTTP") + args[0])
	ts.Check(err)
	defer resp.Body.Close()
	_, err = io.Copy(ts.Stdout(), resp.Body)
	ts.Check(err)
	if strconv.Itoa(resp.StatusCode) != args[1] {
		ts.Fatalf("got %s", resp.Status)
	}
}

// write FILE TEXT [N] writes TEXT, with Go's escapes, N times.
func write(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	if len(args) > 2 {
		n, err := strconv.Atoi(args[2])
		ts.Check(err)
		text = strings.Repeat(text, n)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

func onlyMatch(ts *testscript.TestScript, pattern string) string {
	paths, err := filepath.Glob(ts.MkAbs(pattern))
	if len(paths) != 1 {
		ts.Fatalf("matched %q: %v", paths, err)
	}
	return paths[0]
}

// truncate PATTERN empties the one file that matches.
func truncate(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.Truncate(onlyMatch(ts, args[0]), 0))
}

// scribble PATTERN TEXT [N] overwrites the last TEXT, or the N-th last, in the one file that matches.
func scribble(ts *testscript.TestScript, _ bool, args []string) {
	path, text := onlyMatch(ts, args[0]), []byte(args[1])
	content, err := os.ReadFile(path)
	ts.Check(err)
	at := len(content)
	for range number(ts, append(args, "1")[2]) {
		if at = bytes.LastIndex(content[:at], text); at < 0 {
			ts.Fatalf("%s has too few of %q", path, text)
		}
	}
	copy(content[at:], bytes.Repeat([]byte("?"), len(text)))
	ts.Check(os.WriteFile(path, content, 0o600))
}

// occupy VARIABLE holds a port on which nothing ever answers.
func occupy(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	ts.Setenv(args[0], listener.Addr().String())
}

// reserve VARIABLE binds a port without listening. A broker can still listen on
// it, and between two brokers the kernel gives it to no outgoing connection.
func reserve(ts *testscript.TestScript, _ bool, args []string) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	ts.Check(err)
	ts.Defer(func() { _ = unix.Close(fd) })
	ts.Check(unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	// Set after binding, so that the port is not one that another socket shares.
	ts.Check(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	bound, err := unix.Getsockname(fd)
	ts.Check(err)
	ts.Setenv(args[0], "127.0.0.1:"+strconv.Itoa(bound.(*unix.SockaddrInet4).Port))
}
