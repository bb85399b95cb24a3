package compat

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/ci/node"
)

// complaints are a client's own words for a wrong password, a denied topic and a denied group.
type complaints struct{ password, topic, group string }

type visitorCase struct {
	name string
	visitor
	complaints complaints
}

func allVisitors(t *testing.T) []visitorCase {
	j := startJVM(t)
	ofJava := complaints{"SaslAuthenticationException", "TopicAuthorizationException", "GroupAuthorizationException"}
	ofFranz := complaints{kerr.SaslAuthenticationFailed.Message, kerr.TopicAuthorizationFailed.Message, kerr.GroupAuthorizationFailed.Message}
	ofSarama := complaints{sarama.ErrSASLAuthenticationFailed.Error(), sarama.ErrTopicAuthorizationFailed.Error(), sarama.ErrGroupAuthorizationFailed.Error()}
	return []visitorCase{
		{"java-classic", javaVisitor{j, []string{"group.protocol=classic"}}, ofJava},
		{"java-consumer", javaVisitor{j, []string{"group.protocol=consumer"}}, ofJava},
		{"franz-go-classic", franzVisitor{classicProtocol}, ofFranz},
		{"franz-go-consumer", franzVisitor{consumerProtocol}, ofFranz},
		{"sarama", saramaVisitor{handshake: sarama.SASLHandshakeV1}, ofSarama},
		// A bare token has no room for an error, so the refusal is a closed connection.
		{"sarama-handshake-0", saramaVisitor{handshake: sarama.SASLHandshakeV0}, complaints{"EOF", ofSarama.topic, ofSarama.group}},
		// Of FindCoordinator's error, librdkafka shows only the broker's message.
		{"kcat", kcatVisitor{}, complaints{"SASL authentication error", "Broker: Topic authorization failed", "do not allow DESCRIBE on this group"}},
	}
}

// byCertificate stands beside the mechanisms for a login without SASL.
const byCertificate node.Mechanism = ""

func TestClientsLogInEachWayAndAreHeldToTheirRules(t *testing.T) {
	t.Parallel()
	visitors := allVisitors(t)
	for _, v := range visitors {
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			// Failed logins slow down their address, so each client has a node to itself.
			n, realm := startSecured(t)
			a := newAdmin(t, n)
			for _, m := range []node.Mechanism{node.Plain, node.SCRAM256, node.SCRAM512, byCertificate} {
				name := cmp.Or(strings.ToLower(string(m)), "certificate")
				l := realm.ByPassword(name, m)
				if m == byCertificate {
					l = realm.ByCertificate(name)
				}
				t.Run(name, func(t *testing.T) { v.mustRoundTrip(t, newAdmin(t, n), a.enrol(l), name) })
				if m != byCertificate {
					l.Password += "?"
					t.Run(name+", wrong password", func(t *testing.T) { mustFailWith(t, sendOne(t, v, n.As(l), name), v.complaints.password) })
				}
			}
			t.Run("denied", func(t *testing.T) {
				v.mustBeDenied(t, newAdmin(t, n), a.enrol(realm.ByPassword("guest", node.SCRAM256)))
			})
			n.Stop()
		})
	}
}

func sendOne(t *testing.T, v visitor, n *node.Node, topic string) error {
	return v.send(t, n, topic, slices.Values(numberedLines(1)))
}

func receiveOne(t *testing.T, v visitor, n *node.Node, group, topic string) error {
	_, err := v.receive(t, n, group, topic, 1)
	return err
}

func (v visitorCase) mustRoundTrip(t *testing.T, a admin, l node.Login, name string) {
	a.equip(l, name)
	sent := numberedLines(200)
	check(t, v.send(t, a.node.As(l), name, slices.Values(sent)))
	got, err := v.receive(t, a.node.As(l), name, name, len(sent))
	check(t, err)
	if !slices.Equal(got, sent) {
		t.Fatalf("read %q, want %q", got, sent)
	}
	a.mustHaveCommitted(name, name, positions{0: int64(len(sent))})
}

// mustBeDenied tries a topic without any rule, which Metadata refuses, and two that get as far as Produce and Fetch.
func (v visitorCase) mustBeDenied(t *testing.T, a admin, l node.Login) {
	topics := []string{"hidden", "read-only", "write-only"}
	for _, topic := range topics {
		a.node.CreateTopic(topic, 1)
		check(t, sendOne(t, franzVisitor{}, a.node, topic))
	}
	a.addRules(allowing(l, kadm.OpRead).Topics("read-only").Groups("first", "second"), allowing(l, kadm.OpWrite).Topics("write-only"))

	guest := a.node.As(l)
	mustFailWith(t, sendOne(t, v, guest, "hidden"), v.complaints.topic)
	mustFailWith(t, sendOne(t, v, guest, "read-only"), v.complaints.topic)
	mustFailWith(t, receiveOne(t, v, guest, "first", "hidden"), v.complaints.topic)
	mustFailWith(t, receiveOne(t, v, guest, "second", "write-only"), v.complaints.topic)
	mustFailWith(t, receiveOne(t, v, guest, "another's", "read-only"), v.complaints.group)
	for _, topic := range topics {
		if size := a.size(topic); size != 1 {
			t.Errorf("%s has %d records, want only the superuser's", topic, size)
		}
	}
}

func TestOtherClientsLogInByScramOverTLS(t *testing.T) {
	needFull(t)
	t.Parallel()
	for _, c := range scriptApps(t) {
		t.Run(c.name+"/"+string(c.protocol), func(t *testing.T) {
			t.Parallel()
			n, realm := startSecured(t)
			a := newAdmin(t, n)
			l := a.enrol(realm.ByPassword("alice", node.SCRAM512))
			a.equip(l, "orders")

			sent := numberedLines(200)
			c.produce(t, n.As(l), "orders", sent)
			stored := a.entries("orders")
			if !slices.Equal(linesOf(stored), sent) {
				t.Fatalf("stored %q, want %q", linesOf(stored), sent)
			}
			m := join(t, c, n.As(l), "orders", "orders")
			m.mustRead(t, stored)
			m.leave()
			a.mustHaveCommitted("orders", "orders", positionsAfter(stored))
			n.Stop()
		})
	}
}

func linesOf(entries []entry) (lines []string) {
	for _, e := range entries {
		lines = append(lines, e.key+"\t"+e.value)
	}
	return lines
}
