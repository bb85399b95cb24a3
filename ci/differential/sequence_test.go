package differential

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// namePrefix begins the name of every topic, group and transactional id that a sequence can create.
	namePrefix = "seq-"
	// longMillis is a timeout that no sequence reaches.
	longMillis = 600_000
)

// errParted ends a sequence after a known difference has left the brokers in different states.
var errParted = errors.New("the brokers have parted")

// A sequence is one scenario played with one seed. Its methods end it by panicking
// with an error, which harness.play recovers.
type sequence struct {
	*harness
	dice
	prefix           string
	kafka, millrace  *side
	topics           map[string]topic // Its own, as Kafka has them.
	rights           rights           // Of the user who sends the requests.
	denials          int              // How many of its requests Kafka has denied, in whole or in part.
	parked           []*parked
	transactionalIDs []string
	traits           []trait // Of the request being drawn.
	lasting          []trait // Of every answer for a while.
	history          []event
}

// A side is a broker as one sequence sees it.
type side struct {
	aliases
	// user, if set, sends the requests, on guest. Otherwise a superuser does, on main.
	user        *user
	main, guest *conn
	spare       []*conn
	// tamper, if set, may change each answer.
	tamper func(kmsg.Response)
}

// An outcome is an answer, or what happened in its place.
type outcome struct {
	resp kmsg.Response
	err  error
}

// foreign reports whether text names something that another sequence made.
func foreign(text, prefix string) bool {
	return strings.Contains(text, namePrefix) && !strings.Contains(text, prefix)
}

func (s *sequence) sides() [2]*side { return [2]*side{s.kafka, s.millrace} }

// note says what is special about the request being drawn.
func (s *sequence) note(t trait) { s.traits = append(s.traits, t) }

// noting gives the trait to every answer during step.
func (s *sequence) noting(t trait, step func()) {
	s.lasting = append(s.lasting, t)
	step()
	s.lasting = s.lasting[:len(s.lasting)-1]
}

// begin records that req is sent.
func (s *sequence) begin(req kmsg.Request) event {
	e := event{req: onTheWire(req), traits: s.traits}
	s.traits = nil
	s.sent[apiVersion{kmsg.Key(req.Key()), req.GetVersion()}]++
	if s.kafka.user != nil {
		e.rights = s.rights
	}
	return e
}

// ask sends req to both brokers, compares, and returns Kafka's answer or nil.
func (s *sequence) ask(req kmsg.Request) kmsg.Response { return s.askAs(harnessClient, req) }

func (s *sequence) askAs(clientID string, req kmsg.Request) kmsg.Response {
	e := s.begin(req)
	kafka, millrace := s.kafka.roundTrip(clientID, req), s.millrace.roundTrip(clientID, req)
	if changesMetadata(req) {
		s.followMetadata()
	}
	s.compareOutcomes(e, kafka, millrace)
	s.collectParked()
	return kafka.resp
}

func changesMetadata(req kmsg.Request) bool {
	return slices.Contains([]kmsg.Key{
		kmsg.CreateTopics, kmsg.CreatePartitions, kmsg.DeleteTopics, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs,
		kmsg.AlterPartitionAssignments, kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.AlterUserSCRAMCredentials, kmsg.AlterClientQuotas,
	}, kmsg.Key(req.Key()))
}

// followMetadata waits only for Kafka: Millrace applies a change before it answers.
func (s *sequence) followMetadata() {
	s.kafka.broker.awaitMetadata()
	s.topics = s.kafka.learnTopics(s.prefix)
	s.millrace.learnTopics(s.prefix)
}

func (d *side) dial() *conn {
	if d.user != nil {
		return d.broker.logIn(*d.user)
	}
	return d.broker.dial()
}

func (d *side) conn() *conn {
	c := &d.main
	if d.user != nil {
		c = &d.guest
	}
	if *c == nil || (*c).closed {
		*c = d.dial()
	}
	return *c
}

func (d *side) roundTrip(clientID string, req kmsg.Request) (o outcome) {
	// A version that Kafka has dropped is put to it as its oldest.
	sent, version := d.resolve(req), req.GetVersion()
	sent.SetVersion(max(version, d.broker.versions[kmsg.Key(req.Key())].MinVersion))
	if o.resp, o.err = d.conn().roundTrip(clientID, sent); o.err == nil && sent.GetVersion() != version {
		o.resp.SetVersion(version)
		o.resp, o.err = decodeResponse(req, o.resp.AppendTo(nil))
	}
	return o
}

func (d *side) tree(o outcome) tree {
	if o.err != nil {
		return tree{text: o.err.Error()}
	}
	if d.tamper != nil {
		d.tamper(o.resp)
	}
	d.disguise(o.resp)
	return grow("", reflect.ValueOf(o.resp))
}

func (d *side) close() {
	for _, c := range append(d.spare, d.main, d.guest) {
		if c != nil {
			c.close()
		}
	}
}

func (s *sequence) compareOutcomes(e event, kafka, millrace outcome) {
	s.compare(e, s.kafka.tree(kafka), s.millrace.tree(millrace))
}

func (s *sequence) compare(e event, kafka, millrace tree) {
	hidden := func(key string) bool { return foreign(key, s.prefix) }
	kafka.hide(hidden)
	millrace.hide(hidden)
	e.kafka, e.traits = kafka, slices.Concat(e.traits, s.lasting)
	s.history = append(s.history, e)
	s.countTrial(e, kafka.denies())

	var unknown []difference
	parted := false
	for _, d := range (difference{}).differences(kafka, millrace) {
		if m := findKnown(e, d); m != nil {
			s.met[m]++
			parted = parted || m.parts
		} else {
			unknown = append(unknown, d)
		}
	}
	if len(unknown) > 0 {
		panic(&mismatch{s.history, unknown})
	}
	if parted {
		panic(errParted)
	}
}

// lastAnswer is Kafka's.
func (s *sequence) lastAnswer() tree { return s.history[len(s.history)-1].kafka }

// version deals the versions of a request that Millrace advertises, each once before any twice.
func (s *sequence) version(key kmsg.Key) int16 {
	api, ok := s.millrace.broker.versions[key]
	if !ok {
		panic(fmt.Errorf("%s is not advertised", key.Name()))
	}
	return api.MinVersion + int16(s.deal(key, int(api.MaxVersion-api.MinVersion)+1))
}
