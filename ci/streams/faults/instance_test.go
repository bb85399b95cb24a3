package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/ecosystem"
	"millrace/ci/node"
	"millrace/streams"
	"millrace/streams/ondisk"
)

const (
	// specVariable makes the test's binary an instance.
	specVariable = "STREAMS_INSTANCE"
	statusPrefix = "status "
	lastWords    = "dying as told"

	sessionTimeout = 2 * time.Second
)

// A spec says how to run an instance.
type spec struct {
	App, Name, Seeds string
	Dir              string // Empty keeps state in memory.
	AtLeastOnce      bool
	// DieAt has the instance kill itself at that moment, once it has committed something.
	DieAt *moment
}

func (s spec) config(log io.Writer, opts ...kgo.Opt) streams.Config {
	cfg := streams.Config{
		ID: s.App, Brokers: strings.Split(s.Seeds, ","), SessionTimeout: sessionTimeout, AtLeastOnce: s.AtLeastOnce,
		Client: append(opts, kgo.ClientID(s.Name)), Logger: slog.New(slog.NewTextHandler(log, nil)),
	}
	if s.Dir != "" {
		cfg.Storage = ondisk.Dir(s.Dir)
	}
	return cfg
}

func TestMain(m *testing.M) {
	encoded, isInstance := os.LookupEnv(specVariable)
	if !isInstance {
		os.Exit(m.Run())
	}
	if err := runInstance(encoded); err != nil {
		fmt.Println("the instance failed:", err)
		os.Exit(1)
	}
}

func runInstance(encoded string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var s spec
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		return err
	}
	w := new(witness)
	opts, wire := []kgo.Opt{kgo.WithHooks(w)}, new(wire)
	if s.DieAt != nil {
		opts = append(opts, kgo.Dialer(wire.dial))
	}
	app := newApp(s.config(os.Stdout, opts...))
	go w.report(app)
	if s.DieAt != nil {
		go dieAt(*s.DieAt, app, wire)
	}
	return app.Run(ctx)
}

func dieAt(m moment, app *streams.App, w *wire) {
	for s := app.Stats(); s.DeadLetters == 0 || s.Restoring > 0; s = app.Stats() {
		time.Sleep(10 * time.Millisecond)
	}
	<-w.set(m, false)
	fmt.Println(lastWords)
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // A process may always signal itself.
}

// A status is what an instance prints of itself whenever that changes.
type status struct {
	streams.Stats
	ProducerID int64
}

// A witness learns the producer id, by which the test finds the instance's transactions.
type witness struct{ producerID atomic.Int64 }

func (w *witness) OnProduceRecordUnbuffered(r *kgo.Record, err error) {
	if err == nil {
		w.producerID.Store(r.ProducerID)
	}
}

func (w *witness) report(app *streams.App) {
	var last []byte
	for ; ; time.Sleep(100 * time.Millisecond) {
		now, _ := json.Marshal(status{app.Stats(), w.producerID.Load()}) // It has only numbers.
		if string(now) != string(last) {
			fmt.Printf("%s%s\n", statusPrefix, now)
		}
		last = now
	}
}

// A process is an instance that signals can reach.
type process struct {
	*ecosystem.Program
	spec
}

// startProcess returns once the instance handles SIGTERM.
func startProcess(t *testing.T, s spec) *process {
	encoded, err := json.Marshal(s)
	node.Check(t, err)
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), specVariable+"="+string(encoded))
	p := &process{ecosystem.Start(t, s.Name, cmd), s}
	p.AwaitOutput(statusPrefix)
	return p
}

// status is the latest that has come whole.
func (p *process) status() (s status) {
	for output := p.Output(); ; {
		i := strings.LastIndex(output, statusPrefix)
		if i < 0 || json.NewDecoder(strings.NewReader(output[i+len(statusPrefix):])).Decode(&s) == nil {
			return s
		}
		output = output[:i]
	}
}

// stop fails the test unless the instance ends without an error.
func (p *process) stop() {
	p.Signal(syscall.SIGTERM)
	p.Wait()
}
