package compat

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

// franz-go renews a session a second before its end, so a shorter one would be renewed at every request.
const sessionLifetime = 1200 * time.Millisecond

// A stream lasts two and a half sessions.
const (
	burstRecords  = 4 * smallBatchRecords
	burstInterval = 20 * time.Millisecond
	streamRecords = burstRecords * int(sessionLifetime*5/2/burstInterval)
)

// KIP-368. kcat's librdkafka is older than that.
func TestClientsLogInAgainOnBusyConnections(t *testing.T) {
	t.Parallel()
	j := startJVM(t)
	for _, c := range []struct {
		name string
		visitor
		mechanism node.Mechanism
	}{
		// While it logs in again, Java can sleep on answers that it has already read, until a request times out.
		{"java", javaVisitor{jvm: j, properties: []string{"request.timeout.ms=3000"}}, node.SCRAM256},
		{"franz-go", franzVisitor{}, node.SCRAM512},
		// A request that comes too late closes the connection. By default sarama would then repeat records.
		{"sarama", saramaVisitor{handshake: sarama.SASLHandshakeV1, idempotent: true}, node.Plain},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			cfg := securedConfig(t)
			cfg.Relayed, cfg.Args = true, append(cfg.Args, "--set", fmt.Sprint("connections.max.reauth.ms=", sessionLifetime.Milliseconds()))
			n := node.Start(t, cfg)
			// The superuser keeps to another listener, so that only the client's connections are counted.
			root := n.Login
			root.Scheme, root.TLS = node.SASLPlaintext, nil
			a := newAdmin(t, n.As(root))

			writer, reader := a.enrol(cfg.Realm.ByPassword("writer", c.mechanism)), a.enrol(cfg.Realm.ByPassword("reader", c.mechanism))
			mustSendStream(t, c, a, writer)
			ofWriter := n.Connections()
			mustReceiveStream(t, c, a, reader)
			n.Stop()
			for user, connections := range map[string]int{writer.Principal(): ofWriter, reader.Principal(): n.Connections() - ofWriter} {
				if logins := countLogins(t, n.Audit(), user); logins <= connections {
					t.Errorf("%s logged in %d times on %d connections", user, logins, connections)
				}
			}
		})
	}
}

func mustSendStream(t *testing.T, v visitor, a admin, l node.Login) {
	const topic = "sent"
	a.equip(l, topic)
	watcher := a.node.Client(kgo.ConsumeTopics(topic), kgo.FetchMaxWait(sessionLifetime/10))
	defer watcher.Close()
	ctx := node.Context(t)
	var seen atomic.Pointer[kgo.Fetches]
	defer func() {
		if t.Failed() {
			t.Logf("the watcher saw %+v, and the audit log has:\n%.8000s", seen.Load(), a.node.Audit())
		}
	}()
	check(t, v.send(t, a.node.As(l), topic, stream(func() { seen.Store(new(watcher.PollRecords(ctx, 1))) })))
	mustBeTheStream(t, linesOf(a.entries(topic)))
}

func mustReceiveStream(t *testing.T, v visitor, a admin, l node.Login) {
	const name = "received"
	a.equip(l, name)
	var got []string
	var receiving sync.WaitGroup
	defer receiving.Wait()
	receiving.Go(func() {
		t.Run("consumer", func(t *testing.T) {
			var err error
			got, err = v.receive(t, a.node.As(l), name, name, streamRecords)
			check(t, err)
		})
	})
	joined := func() {
		node.Await(t, "the consumer to join", func() bool { return t.Failed() || strings.HasSuffix(a.status(name), "Stable") })
	}
	check(t, franzVisitor{}.send(t, a.node, name, stream(joined)))
	receiving.Wait()
	mustBeTheStream(t, got)
	a.mustHaveCommitted(name, name, positions{0: int64(streamRecords)})
}

// stream gives numbered lines in bursts. After the first it calls awaitClient, so that a slow start shortens no session.
func stream(awaitClient func()) iter.Seq[string] {
	return func(yield func(string) bool) {
		ticks := time.Tick(burstInterval)
		for i := 0; i < streamRecords && yield(numbered(i)); i++ {
			if i == burstRecords {
				awaitClient()
			} else if i%burstRecords == 0 {
				<-ticks
			}
		}
	}
}

func mustBeTheStream(t *testing.T, lines []string) {
	t.Helper()
	if !slices.Equal(lines, numberedLines(streamRecords)) {
		t.Fatalf("the %d records are not the %d sent, in their order", len(lines), streamRecords)
	}
}

// countLogins reads the audit log of a node that has stopped, and so has written its counts of repeats.
func countLogins(t *testing.T, audit, principal string) (logins int) {
	for text := range strings.Lines(audit) {
		var line struct {
			Audit, Principal string
			Repeats          int
		}
		check(t, json.Unmarshal([]byte(text), &line))
		if line.Audit == "login" && line.Principal == principal {
			logins += max(line.Repeats, 1)
		}
	}
	return logins
}
