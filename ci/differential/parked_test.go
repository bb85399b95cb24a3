package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A parked request is one that a coordinator may hold until other members act. It has a
// connection of its own to each broker.
type parked struct {
	event
	group           string
	kafka, millrace *conn
	// awaited is set if Kafka is sure to answer, but from a timer, which a drain may overtake.
	awaited  bool
	answered func(kmsg.Response)
}

// park sends req to both brokers. p.answered gets Kafka's answer, now or after a later request.
func (s *sequence) park(clientID string, req kmsg.Request, p *parked) {
	p.event, p.kafka, p.millrace = s.begin(req), s.kafka.start(clientID, req), s.millrace.start(clientID, req)
	s.parked = append(s.parked, p)
	if s.collectParked(); slices.Contains(s.parked, p) {
		s.history = append(s.history, event{req: p.req, traits: p.traits, kafka: tree{text: errUnanswered.Error()}})
	}
}

func (d *side) start(clientID string, req kmsg.Request) *conn {
	if len(d.spare) == 0 {
		d.spare = append(d.spare, d.dial())
	}
	c := d.spare[0]
	d.spare = d.spare[1:]
	c.write(clientID, d.resolve(req))
	return c
}

func (d *side) finish(c *conn, req kmsg.Request) (o outcome) {
	if o.resp, o.err = c.read(req); !c.closed {
		d.spare = append(d.spare, c)
	}
	return o
}

// drain covers a user's requests too. They go in and out through another listener, to which Kafka gives a thread of its own.
func (d *side) drain(group string) {
	passUsersListener := func() {
		for i := 0; d.user != nil && i < 2; i++ {
			d.broker.askOn(d.conn(), &kmsg.ApiVersionsRequest{})
		}
	}
	passUsersListener()
	d.broker.drain(group)
	passUsersListener()
}

// collectParked checks that the brokers have answered the same requests, and alike.
func (s *sequence) collectParked() {
	var drained []string
	for _, p := range s.parked {
		if !slices.Contains(drained, p.group) {
			drained = append(drained, p.group)
			s.kafka.drain(p.group)
			s.millrace.drain(p.group)
		}
	}
	for _, p := range slices.Clone(s.parked) {
		if due := p.awaited || p.kafka.readable(); due || p.millrace.readable() {
			s.parked = slices.DeleteFunc(s.parked, func(other *parked) bool { return other == p })
			s.collect(p, due)
		}
	}
}

func (s *sequence) collect(p *parked, due bool) {
	kafka := outcome{err: errUnanswered}
	if due {
		kafka = s.kafka.finish(p.kafka, p.req)
	} else {
		p.kafka.close()
	}
	s.compareOutcomes(p.event, kafka, s.millrace.finish(p.millrace, p.req))
	p.answered(kafka.resp)
}
