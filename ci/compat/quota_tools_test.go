package compat

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/ci/node"
)

// setQuota has ConfigCommand give an entity quotas of "key=rate", and list them. lift removes them.
func (o operator) setQuota(entity string, quotas ...string) (lift func()) {
	o.t.Helper()
	o.configs(entity + " --alter --add-config " + strings.Join(quotas, ","))
	mustContain(o.t, o.configs(entity+" --describe"), quotas...)
	return func() {
		o.t.Helper()
		o.configs(entity + " --alter --delete-config " + regexp.MustCompile(`=[^,]*`).ReplaceAllString(strings.Join(quotas, ","), ""))
		mustCount(o.t, o.configs(entity+" --describe"), 0, "Quota configs")
	}
}

var throttleMetric = regexp.MustCompile(`throttle-time-max=(\d+)\.`)

// A gauge is a Java client that moves one large record, and reads its own metrics.
type gauge struct {
	tools    operator
	login    node.Login
	clientID string
}

const gaugeBytes = 60_000

func (g gauge) throttled(args ...string) bool {
	t := g.tools.t
	t.Helper()
	client := javaVisitor{g.tools.jvm, []string{"client.id=" + g.clientID, "fetch.max.wait.ms=10"}}
	_, metrics, err := client.visit(t, g.tools.node.As(g.login), args...)
	check(t, err)
	millis := throttleMetric.FindStringSubmatch(metrics)
	if millis == nil {
		t.Fatalf("no throttle time in:\n%s", metrics)
	}
	return number(t, millis[1]) > 0
}

func (g gauge) mustShow(when string, throttled bool) {
	t := g.tools.t
	t.Helper()
	topic := "gauge-" + rand.Text()
	newAdmin(t, g.tools.node).equip(g.login, topic)
	producing := g.throttled("send", topic, tempFile(t, "key\t"+strings.Repeat("x", gaugeBytes)))
	if fetching := g.throttled("receive", topic, topic, "1"); producing != throttled || fetching != throttled {
		t.Fatalf("%s, %s with client id %s: the producer was throttled: %t, the consumer: %t", when, g.login.User, g.clientID, producing, fetching)
	}
}

func manageByteRates(t *testing.T, tools operator, realm *node.Realm) {
	a := newAdmin(t, tools.node)
	alice, bob := a.enrol(realm.ByPassword("alice", node.SCRAM256)), a.enrol(realm.ByPassword("bob", node.SCRAM256))
	for _, c := range []struct {
		entity string
		spared []gauge
	}{
		{"--user alice", []gauge{{tools, bob, "shop"}}},
		{"--client shop", []gauge{{tools, alice, "bank"}}},
		{"--user alice --client shop", []gauge{{tools, alice, "bank"}, {tools, bob, "shop"}}},
		{"--user-defaults", nil},
		{"--client-defaults", nil},
	} {
		// A record is more than a second's worth, however slowly the client runs.
		rate := fmt.Sprint(gaugeBytes * 3 / 4)
		lift := tools.setQuota(c.entity, "producer_byte_rate="+rate, "consumer_byte_rate="+rate)
		gauge{tools, alice, "shop"}.mustShow("with "+c.entity, true)
		for _, g := range c.spared {
			g.mustShow("with "+c.entity, false)
		}
		lift()
	}
	gauge{tools, alice, "shop"}.mustShow("with no quota left", false)
}

func manageRequestTime(t *testing.T, tools operator, realm *node.Realm) {
	alice := newAdmin(t, tools.node).enrol(realm.ByPassword("alice", node.SCRAM256))
	client := tools.node.As(alice).Client()
	defer client.Close()
	throttled := func() bool {
		resp, err := kmsg.NewPtrListGroupsRequest().RequestWith(node.Context(t), client.SeedBrokers()[0])
		check(t, err)
		return resp.ThrottleMillis > 0
	}
	lift := tools.setQuota("--user alice", "request_percentage=0.001")
	node.Await(t, "a throttle time", throttled)
	lift()
	if throttled() {
		t.Error("alice is still throttled")
	}
}

func managePartitionRate(t *testing.T, tools operator, realm *node.Realm) {
	a := newAdmin(t, tools.node)
	alice := a.enrol(realm.ByPassword("alice", node.SCRAM256))
	a.addRules(allowing(alice, kadm.OpCreate).Clusters())
	lift := tools.setQuota("--user alice", "controller_mutation_rate=0.01")

	tools.node.As(alice).CreateTopic("first", 3)
	client := kadm.NewClient(tools.node.As(alice).Client())
	defer client.Close()
	if _, err := client.CreateTopic(node.Context(t), 3, -1, nil, "second"); !errors.Is(err, kerr.ThrottlingQuotaExceeded) {
		t.Fatalf("a second topic got %v", err)
	}
	lift()
	tools.node.As(alice).CreateTopic("second", 3)
}

func manageConnectionRates(t *testing.T, tools operator, _ *node.Realm) {
	const rate, attempts = 5, 25
	addr := tools.node.As(node.Login{Scheme: node.Plaintext}).Addr
	for entity, from := range map[string]string{"--ip 127.0.0.2": "127.0.0.2", "--ip-defaults": "127.0.0.3"} {
		lift := tools.setQuota(entity, fmt.Sprint("connection_creation_rate=", rate))
		start := time.Now()
		served := connectAtOnce(t, from, addr, attempts)
		// A second's burst, and one on credit.
		if took := time.Since(start); served == 0 || float64(served) > rate*(1+took.Seconds())+1 {
			t.Errorf("with %s, %d connections were served in %v", entity, served, took)
		}
		lift()
		if served := connectAtOnce(t, from, addr, attempts); served != attempts {
			t.Errorf("without %s, %d of %d connections were served", entity, served, attempts)
		}
	}
}

// connectAtOnce counts the connections that get an answer to ApiVersions.
func connectAtOnce(t *testing.T, from, addr string, attempts int) int {
	request := new(kmsg.RequestFormatter).AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), 1)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	var served atomic.Int64
	var asking sync.WaitGroup
	for range attempts {
		conn, err := dialer.Dial("tcp", addr)
		check(t, err)
		check(t, conn.SetDeadline(time.Now().Add(node.Patience)))
		asking.Go(func() {
			defer conn.Close()
			_, writeErr := conn.Write(request)
			if _, err := io.ReadFull(conn, make([]byte, 4)); err == nil && writeErr == nil {
				served.Add(1)
			}
		})
	}
	asking.Wait()
	return int(served.Load())
}
