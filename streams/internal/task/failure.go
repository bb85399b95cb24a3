package task

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The headers that a dead letter gains.
const (
	HeaderTopic     = "streams.topic"
	HeaderPartition = "streams.partition"
	HeaderOffset    = "streams.offset"
	HeaderStep      = "streams.step"
	HeaderError     = "streams.error"
	// HeaderReleased marks a result that time released. The origin is then the record that moved time.
	HeaderReleased = "streams.released"
)

// maxErrorBytes bounds HeaderError, since an error may quote the whole record.
const maxErrorBytes = 1024

// A BadRecord says where a step failed, and why.
type BadRecord struct {
	Topic     string
	Partition int32
	Offset    int64
	Step      string
	Err       error
}

type failure struct {
	step string
	err  error
}

// Fail marks the record in process as bad. The step must leave its state as it was, and forward nothing.
// A record that fails in several steps makes one dead letter, which names the first.
func (t *Task) Fail(step string, err error) {
	if t.failure.err == nil {
		t.failure = failure{step, err}
	}
}

// stopping reports whether the record in process will be the task's last.
func (t *Task) stopping() bool {
	return t.err != nil || t.failure.err != nil && t.plan.DeadLetters == ""
}

// Release calls forward, which passes on a result that time released. If a step fails meanwhile, the dead
// letter is key and value, which must stay valid until then, and not the record that moved time.
func (t *Task) Release(key, value []byte, eventTime int64, forward func()) {
	if t.stopping() {
		return
	}
	outer := t.failure
	t.failure = failure{}
	forward()
	if t.failure.err != nil {
		t.reject(&kgo.Record{
			Key: key, Value: value, Timestamp: time.UnixMilli(eventTime),
			Headers: []kgo.RecordHeader{{Key: HeaderReleased, Value: []byte("true")}},
		})
	}
	t.failure = outer
}

// reject settles the pending failure: it sends letter to the dead letters, or stops the task.
func (t *Task) reject(letter *kgo.Record) {
	bad := BadRecord{t.current.Topic, t.partition, t.current.Offset, t.failure.step, t.failure.err}
	t.failure = failure{}
	if t.plan.DeadLetters == "" {
		t.Halt(t.plan.Report(bad))
		return
	}
	out, at := t.Output(t.plan.DeadLetters), max(letter.Timestamp.UnixMilli(), 0)
	if out.timely(at) != nil {
		at = out.now // Its time may be just what is wrong with it.
	}
	err := out.Emit(Message{
		Key: letter.Key, Value: letter.Value, PartitionKey: letter.Key,
		Time:    at,
		Headers: slices.Concat(letter.Headers, bad.headers()),
	})
	if err != nil {
		bad.Err = fmt.Errorf("%w; and it cannot be a dead letter: %w", bad.Err, err)
		t.Halt(t.plan.Report(bad))
		return
	}
	t.counts.DeadLetters++
}

func (b BadRecord) headers() []kgo.RecordHeader {
	// Unlike a call of Error, Sprint survives a nil pointer that a user's function returned as an error.
	reason := fmt.Sprint(b.Err)
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxErrorBytes)], "?")
	return []kgo.RecordHeader{
		{Key: HeaderTopic, Value: []byte(b.Topic)},
		{Key: HeaderPartition, Value: strconv.AppendInt(nil, int64(b.Partition), 10)},
		{Key: HeaderOffset, Value: strconv.AppendInt(nil, b.Offset, 10)},
		{Key: HeaderStep, Value: []byte(b.Step)},
		{Key: HeaderError, Value: []byte(reason)},
	}
}
