package limits

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/bench/dial"
	"millrace/bench/machine"
	"millrace/ci/node"
	"millrace/engine/batch"
)

// witness is a topic of one partition, which is written before and after each row.
const witness = "witness"

// A rig is a node under a cap, and one connection to it.
type rig struct {
	*testing.T
	row    row
	node   *node.Node
	conn   *dial.Conn
	others []*dial.Conn
	loads  []func() // Each waits for some of what a restart brings back into memory.
}

func start(t *testing.T, row row) *rig {
	row.memory, row.shards = cmp.Or(row.memory, small), cmp.Or(row.shards, 1)
	r := &rig{T: t, row: row}
	cfg := node.Config{DataDir: t.TempDir(), Args: []string{"--shards", strconv.Itoa(row.shards)}}
	cgroup, err := machine.NewCgroup(row.memory)
	if err != nil {
		t.Logf("no cgroup (%v): the node is told its sizes, and only its peak resident memory is checked", err)
		r.imitateCap(&cfg)
	}
	t.Cleanup(func() { node.Check(t, cgroup.Remove()) })
	cfg.Command = cgroup.Wrap(*node.Binary)
	for _, setting := range row.set {
		cfg.Args = append(cfg.Args, "--set", setting)
	}
	if row.secure {
		cfg.Realm = node.NewRealm(t)
	}
	r.node = node.Start(t, cfg)
	t.Cleanup(r.hangUp)
	r.conn = r.dial()
	r.createTopic(witness, 1)
	r.want(nil, r.produce(witness, record([]byte("before"))))
	return r
}

// budget is the default --memory.
func (r *rig) budget() int { return int(r.row.memory / 4) }

// fitted is the defaults that follow memory, as operations.md gives them.
func (r *rig) fitted() map[string]int {
	have := int(r.row.memory)
	return map[string]int{
		"max.connections":          min(10_000, have/(384*kib)),
		"max.partitions":           min(100_000, have/(64*kib)),
		"socket.request.max.bytes": min(100*mib, have/16/r.row.shards),
		"max.inflated.batch.bytes": min(64*mib, have/32/r.row.shards),
	}
}

func (r *rig) imitateCap(cfg *node.Config) {
	cfg.Env = []string{fmt.Sprint("GOMEMLIMIT=", r.row.memory/2)}
	cfg.Args = append(cfg.Args, "--memory", strconv.Itoa(r.budget()))
	for name, value := range r.fitted() {
		cfg.Args = append(cfg.Args, "--set", fmt.Sprint(name, "=", value))
	}
}

func (r *rig) tryDial() (*dial.Conn, error) {
	login := r.node.Login
	c, err := dial.Security{TLS: login.TLS, SASL: login.SASL()}.Dial(node.Context(r.T), r.node.Addr)
	if err != nil {
		return nil, err
	}
	r.others = append(r.others, c)
	return c, c.SetDeadline(time.Now().Add(3 * node.Patience))
}

func (r *rig) dial() *dial.Conn {
	r.Helper()
	c, err := r.tryDial()
	node.Check(r.T, err)
	return c
}

func (r *rig) hangUp() {
	for _, c := range r.others {
		c.Abort()
	}
	r.others = nil
}

// reconnect closes every connection, and waits until the node takes another.
func (r *rig) reconnect() {
	r.hangUp()
	node.Await(r.T, "a new connection", func() bool {
		if r.node.Exited() {
			r.Fatalf("the node has died, with status %d", r.node.ExitCode())
		}
		var err error
		r.conn, err = r.tryDial()
		return err == nil && ping(r.conn) == nil
	})
}

func ping(c *dial.Conn) error {
	return c.Ask(new(kmsg.ApiVersionsRequest), new(kmsg.ApiVersionsResponse))
}

func (r *rig) wantUnharmed() {
	r.reconnect()
	r.want(nil, r.produce(witness, record([]byte("after"))))
	r.wantWithinMemory("at the limit")
	r.node.Kill()
	r.node = r.node.Restart()
	r.reconnect()
	var stored string
	node.Await(r.T, "the witness", func() bool { stored = string(r.fetch(witness, mib)); return stored != "" })
	if !strings.Contains(stored, "before") || !strings.Contains(stored, "after") {
		r.Errorf("after a restart the witness holds %q", stored)
	}
	for _, await := range r.loads {
		await()
	}
	r.wantWithinMemory("after a restart")
}

// wantWithinMemory leaves an eighth of the cap for the kernel's share: sockets, files and some page cache.
func (r *rig) wantWithinMemory(when string) {
	peak := machine.Process(r.node.Process().Pid).PeakResident()
	r.Logf("%s: a peak of %d MiB in %d", when, peak/mib, r.row.memory/mib)
	if peak == 0 || peak > r.row.memory*7/8 {
		r.Errorf("%s the node had a peak of %d bytes", when, peak)
	}
}

func ask[R kmsg.Response](r *rig, req kmsg.Request) R {
	r.Helper()
	resp := req.ResponseKind()
	node.Check(r.T, r.conn.Ask(req, resp))
	return resp.(R)
}

// atOnce sends each request on a connection of its own, all at the same time.
func atOnce[R kmsg.Response](r *rig, n int, request func(i int) kmsg.Request) []R {
	r.Helper()
	var wg sync.WaitGroup
	answers, errs, ready := make([]R, n), make([]error, n), make(chan struct{})
	for i := range n {
		c, req := r.dial(), request(i)
		frame, resp := dial.Encode(req), req.ResponseKind()
		answers[i] = resp.(R)
		wg.Go(func() {
			<-ready
			if errs[i] = c.Send(frame); errs[i] == nil {
				errs[i] = c.Receive(resp)
			}
			c.Abort()
		})
	}
	close(ready)
	wg.Wait()
	node.Check(r.T, errors.Join(errs...))
	return answers
}

// pipeline sends n requests without waiting, and gives each answer to check.
func pipeline[R kmsg.Response](r *rig, n int, request func(i int) kmsg.Request, check func(i int, resp R)) {
	r.Helper()
	first, sent := request(0), make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < n && err == nil; i++ {
			err = r.conn.Send(dial.Encode(request(i)))
		}
		sent <- err
	}()
	for i := range n {
		resp := first.ResponseKind()
		node.Check(r.T, r.conn.Receive(resp))
		check(i, resp.(R))
	}
	node.Check(r.T, <-sent)
}

func (r *rig) want(want *kerr.Error, code int16) {
	r.Helper()
	if got := kerr.TypedErrorForCode(code); got != want {
		r.Fatalf("got %v, want %v", kerr.ErrorForCode(code), want)
	}
}

// edge wants one more than most refused, and then most accepted.
func (r *rig) edge(most int, refusal *kerr.Error, try func(n int) int16) {
	r.Helper()
	r.want(refusal, try(most+1))
	r.want(nil, try(most))
}

// fill adds most things, numbered from 0, and wants the next refused. The first can then still be changed.
func (r *rig) fill(most int, refusal *kerr.Error, add func(from, to int) int16) {
	r.Helper()
	const step = 5000
	for from := 0; from < most; from += step {
		r.want(nil, add(from, min(from+step, most)))
	}
	r.want(refusal, add(most, most+1))
	r.want(nil, add(0, 1))
}

// untilRefused returns how many were accepted, which must be no more than most.
func (r *rig) untilRefused(most int, refusal *kerr.Error, add func(i int) int16) int {
	r.Helper()
	for i := 0; i <= most; i++ {
		if code := add(i); code != 0 {
			r.want(refusal, code)
			return i
		}
	}
	r.Fatalf("more than %d were accepted", most)
	return 0
}

// wantClosed takes the outcome of a request, and a cause that the node must log.
func (r *rig) wantClosed(err error, cause string) {
	r.Helper()
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		r.Fatalf("the connection was not closed: %v", err)
	}
	node.Await(r.T, "the log to name "+cause, func() bool { return strings.Contains(r.node.Output(), cause) })
}

func (r *rig) wantHangUp(req kmsg.Request, cause string) {
	r.Helper()
	r.wantClosed(r.dial().Ask(req, req.ResponseKind()), cause)
}

// sized returns what build makes of a padding for which measure gives size.
func sized[T any](size int, measure func(T) int, build func(padding []byte) T) T {
	for n := size; ; {
		made := build(make([]byte, n))
		if measure(made) == size {
			return made
		}
		n -= measure(made) - size
	}
}

func frameSize(req kmsg.Request) int { return len(dial.Encode(req)) - 4 }

func batchSize(b batch.Batch) int { return len(b) }

// each makes a list of the things numbered from from up to to.
func each[T any](from, to int, build func(i int) T) []T {
	list := make([]T, 0, to-from)
	for i := from; i < to; i++ {
		list = append(list, build(i))
	}
	return list
}

// firstError is the first of the answers' codes that is not zero.
func firstError[T any](answers []T, code func(T) int16) int16 {
	return cmp.Or(each(0, len(answers), func(i int) int16 { return code(answers[i]) })...)
}

func text(n int) string { return strings.Repeat("x", n) }

func named(i int) string { return fmt.Sprintf("n%06d-", i) }
