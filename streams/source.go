package streams

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams/internal/task"
)

// A SourceOption changes how [From] or [TableFrom] reads its topic.
type SourceOption[K, V any] struct {
	eventTime func(K, V) time.Time
}

// EventTime takes a record's time, to the millisecond, from its key and value instead of its timestamp.
// A deletion from a table has no value, and keeps its timestamp.
func EventTime[K, V any](f func(K, V) time.Time) SourceOption[K, V] {
	return SourceOption[K, V]{eventTime: f}
}

// From returns the committed records of an existing topic. A new application starts at the earliest.
// The topic may be read more than once, and may be one that the application writes.
func From[K, V any](app *App, topic string, key Codec[K], value Codec[V], options ...SourceOption[K, V]) Stream[K, V] {
	return source[K, V]{step: "From(" + topic + ")", key: key, value: value}.declare(app, topic, options)
}

// A source decodes a topic's records. Each task has a copy.
type source[K, V any] struct {
	step      string
	key       Codec[K]
	value     Codec[V]
	eventTime func(K, V) time.Time
	deletes   bool // A null value is a deletion, and is not decoded.

	task    *task.Task
	forward handler[K, V]
	loaded  record[K, V]
	err     error // Why loaded is bad.
}

// declare checks what the user gave, and reads the topic.
func (s source[K, V]) declare(app *App, topic string, options []SourceOption[K, V]) Stream[K, V] {
	app = flow{app: app}.owner()
	app.checkName(s.step, topic)
	app.need(s.step, s.key != nil && s.value != nil)
	for _, o := range options {
		app.need("EventTime", o.eventTime != nil)
		s.eventTime = o.eventTime
	}
	return s.stream(app, app.topology.input(topic))
}

func (s source[K, V]) stream(app *App, in *input) Stream[K, V] {
	out := newStream(flow{app: app, inputs: []*input{in}, placement: placement{hashed: in.Internal, foreign: !in.Internal}}, s.key, s.value)
	in.sources = append(in.sources, func(w *wiring) task.Source {
		own := s
		own.task, own.forward = w.Task, out.node.open(w)
		return &own
	})
	return out
}

func (s *source[K, V]) Load(r *kgo.Record) int64 {
	if s.err = s.decode(r); s.err != nil {
		return -1
	}
	return s.loaded.time
}

func (s *source[K, V]) Run() {
	if s.err != nil {
		s.task.Fail(s.step, s.err)
		return
	}
	s.forward(s.loaded)
}

func (s *source[K, V]) decode(in *kgo.Record) (err error) {
	r := &s.loaded
	*r = record[K, V]{meta: meta{headers: in.Headers, noKey: in.Key == nil, noValue: in.Value == nil}}
	if !r.noKey {
		if r.key, err = decode(s.key, "key", in.Key); err != nil {
			return err
		}
	}
	at := in.Timestamp
	if !r.noValue || !s.deletes {
		if r.value, err = decode(s.value, "value", in.Value); err != nil {
			return err
		}
		if s.eventTime != nil {
			if at, err = ask(s.eventTime, r.key, r.value); err != nil {
				return err
			}
		}
	}
	r.time, err = eventMillis(at)
	return err
}

// maxEventTime is the first second of the year 2262. franz-go converts timestamps through
// nanoseconds, which overflow soon after, so a later time would not survive a topic.
const maxEventTime = 9214646400

func eventMillis(at time.Time) (int64, error) {
	if s := at.Unix(); s < 0 || s >= maxEventTime {
		return 0, fmt.Errorf("event time %s is not in the years 1970 to 2261", at.UTC().Format(time.RFC3339Nano))
	}
	return at.UnixMilli(), nil
}
