package member_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/streams"
)

// A wire carries an instance's connections, and calls meddle in place of each write.
type wire struct {
	net.Conn
	meddle func(key kmsg.Key, write func() error) error
}

func (w wire) Write(request []byte) (int, error) {
	err := w.meddle(kmsg.Key(binary.BigEndian.Uint16(request[4:])), func() error {
		_, err := w.Conn.Write(request)
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(request), nil
}

func through(meddle func(kmsg.Key, func() error) error) func(*streams.Config) {
	return func(c *streams.Config) {
		c.Client = append(c.Client, kgo.Dialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return wire{conn, meddle}, nil
		}))
	}
}

var commitSteps = []kmsg.Key{kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn}

// The instance falls silent just before a request, which reaches the broker after another has taken over.
func TestAZombieChangesNothing(t *testing.T) {
	t.Parallel()
	for _, step := range commitSteps {
		t.Run(step.Name(), func(t *testing.T) {
			r := newRig(t)
			r.create(2, "in", "out")
			var armed, silent atomic.Bool
			woken, wake := context.WithCancel(r.ctx)
			zombie := r.start(counting, through(func(key kmsg.Key, write func() error) error {
				if key == step && armed.Load() {
					silent.Store(true)
				}
				if silent.Load() {
					<-woken.Done()
				}
				return write()
			}))
			defer wake()
			r.write("in", alphabet)
			zombie.processes(26)
			armed.Store(true)
			r.write("in", alphabet)
			r.until("the silence", silent.Load)

			heir := r.start(counting)
			r.write("in", alphabet)
			heir.processes(2 * 26)
			wake()
			heir.stop()
			r.write("in", alphabet)
			r.drained("in")
			zombie.processes(2 * 26)
			zombie.wantCount("q", 4)
			r.wantCounted(strings.Repeat(alphabet, 4))
		})
	}
}

// The instance begins its transaction after another has taken over, so only the generation fences it.
func TestAZombieCannotCommitWhatItFetchedBefore(t *testing.T) {
	r := newRig(t)
	r.create(1, "in", "out")
	r.write("in", "a")
	var silent atomic.Bool
	woken, wake := context.WithCancel(r.ctx)
	defer wake()
	zombie := r.start(func(i *instance) {
		i.from("in").Filter(func(string, string) bool {
			silent.Store(woken.Err() == nil)
			<-woken.Done()
			return true
		}).Count("counts").To("out")
	}, through(func(key kmsg.Key, write func() error) error {
		if key == kmsg.Heartbeat && silent.Load() {
			return io.EOF
		}
		return write()
	}))
	r.until("the silence", silent.Load)
	heir := r.start(counting)
	heir.processes(1)
	heir.stop()
	wake()
	r.write("in", "a")
	zombie.until("the zombie to go on", func(s streams.Stats) bool { return s.Processed > 0 })
	r.drained("in")
	r.wantCounted("a a")
}

// Every copy of one request reaches the broker, or none does, and the instance cannot tell which.
func TestAnUnknownOutcomeIsNeitherLostNorRepeated(t *testing.T) {
	t.Parallel()
	for _, step := range commitSteps {
		for name, arrives := range map[string]bool{"request lost": false, "answer lost": true} {
			t.Run(step.Name()+" "+name, func(t *testing.T) {
				r := newRig(t)
				r.create(2, "in", "out")
				var armed, struck atomic.Bool
				app := r.start(counting, through(func(key kmsg.Key, write func() error) error {
					if key == kmsg.JoinGroup && struck.Load() {
						armed.Store(false)
					}
					if key != step || !armed.Load() {
						return write()
					}
					struck.Store(true)
					if arrives {
						_ = write() // Either outcome must be handled.
					}
					return io.EOF
				}))
				r.write("in", alphabet)
				app.processes(26)
				armed.Store(true)
				r.write("in", alphabet)
				r.until("the instance to give up and rejoin", func() bool { return !armed.Load() })
				r.write("in", alphabet)
				r.drained("in")
				app.stop()
				r.wantCounted(strings.Repeat(alphabet, 3))
			})
		}
	}
}

func TestATransactionThatTimesOutIsRedone(t *testing.T) {
	r := newRig(t)
	r.create(1, "in", "out")
	r.write("in", "a slow b")
	// Only the abort's marker lets the last stable offset pass the first output.
	timedOut := sync.OnceFunc(func() {
		r.until("the timeout", func() bool {
			stable, err := r.admin.ListCommittedOffsets(r.ctx, "out")
			return err == nil && stable["out"][0].Offset > 0
		})
	})
	app := r.start(func(i *instance) {
		i.from("in").Filter(func(_, word string) bool {
			if word == "slow" {
				timedOut()
			}
			return true
		}).Count("counts").To("out")
	}, func(c *streams.Config) { c.CommitInterval = c.SessionTimeout / 4 })
	app.processes(3)
	r.wantCounted("a slow b")
}
