package controller

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/coordinator/controller/wire"
	"millrace/coordinator/metadata"
)

// These types are what calls and answers look like between nodes. Package wire encodes
// their exported fields in order, so a change to one needs a new peer protocol version.
type (
	requestMessage struct {
		ID uint64
		// Term is the one in which the sender took the recipient for the leader. So a
		// request that was held up cannot come after those of the sender's next start.
		Term                        uint64
		Own, Describe, ValidateOnly bool
		Changes                     []changeMessage
	}

	changeMessage struct {
		Kind changeKind
		Data string
	}

	answerMessage struct {
		ID       uint64
		Retry    bool
		Index    uint64
		Err      *errorMessage
		Outcomes []outcomeMessage
		Quorum   Quorum
		// Times has each member's two, in Unix milliseconds or as zero.
		Times [][2]int64
	}

	outcomeMessage struct {
		Err    *errorMessage
		Topic  *TopicSummary
		Repeat bool
	}

	// A deletedMessage has each outcome's Deleted. It follows an answerMessage only if some
	// ACL was deleted, which no node that predates ACLs asks for.
	deletedMessage [][]access.Rule

	errorMessage struct {
		Code   int16
		Reason string
	}
)

// A changeKind is an index of changeCodecs.
type changeKind uint8

// A changeCodec's encode reports false for a change of another kind.
type changeCodec struct {
	encode func(Change) ([]byte, bool)
	decode func([]byte) (Change, error)
}

// changeCodecs lists every Change. A new one goes at the end.
var changeCodecs = []changeCodec{
	{encodeChore, decodeChore},
	{encodeInternalTopic, decodeInternalTopic},
	fieldsOf[storeDefaults](),
	fieldsOf[CreateTopic](),
	fieldsOf[AddPartitions](),
	fieldsOf[DeleteTopic](),
	fieldsOf[AlterSettings](),
	fieldsOf[ElectLeader](),
	fieldsOf[Reassign](),
	fieldsOf[RemoveBroker](),
	fieldsOf[FinalizeFormat](),
	fieldsOf[CreateRule](),
	fieldsOf[DeleteRules](),
	fieldsOf[SetCredential](),
	fieldsOf[DeleteCredential](),
	fieldsOf[installSuperuser](),
	fieldsOf[AlterQuotas](),
	fieldsOf[Rewind](),
}

func fieldsOf[T Change]() changeCodec {
	return changeCodec{
		encode: func(c Change) ([]byte, bool) {
			if change, ok := c.(T); ok {
				return wire.Encode(change), true
			}
			return nil, false
		},
		decode: func(data []byte) (Change, error) { return wire.Decode[T](data) },
	}
}

func encodeChore(c Change) ([]byte, bool) {
	if change, ok := c.(chore); ok {
		return metadata.EncodeRecords([]metadata.Record{change.record}), true
	}
	return nil, false
}

func decodeChore(data []byte) (Change, error) {
	records, err := metadata.DecodeRecords(data)
	if err != nil || len(records) != 1 {
		return nil, errors.Join(wire.ErrMalformed, err)
	}
	switch records[0].(type) {
	case *metadata.RegisterBroker, *metadata.FenceBroker, *metadata.ReserveProducerIDs, *metadata.ConfirmRemoved:
		return chore{records[0]}, nil
	}
	return nil, errors.New("a record that no node may ask for")
}

func encodeInternalTopic(c Change) ([]byte, bool) {
	if t, ok := c.(CreateTopic); ok && t.internal {
		return wire.Encode(t), true
	}
	return nil, false
}

func decodeInternalTopic(data []byte) (Change, error) {
	t, err := wire.Decode[CreateTopic](data)
	t.internal = true
	return t, err
}

func encodeChange(c Change) changeMessage {
	for kind, codec := range changeCodecs {
		if data, ok := codec.encode(c); ok {
			return changeMessage{changeKind(kind), string(data)}
		}
	}
	panic("controller: a Change is missing from changeCodecs")
}

func encodeRequest(call *call, term uint64) []byte {
	m := requestMessage{ID: call.id, Term: term, Own: call.weight == 0, Describe: call.describe, ValidateOnly: call.ValidateOnly}
	for _, c := range call.Changes {
		m.Changes = append(m.Changes, encodeChange(c))
	}
	return wire.Encode(m)
}

func decodeRequest(body []byte) (m requestMessage, req Request, err error) {
	if m, err = wire.Decode[requestMessage](body); err != nil || len(m.Changes) > MaxChanges {
		return m, req, wire.ErrMalformed
	}
	req = Request{Changes: make([]Change, len(m.Changes)), ValidateOnly: m.ValidateOnly}
	for i, c := range m.Changes {
		if int(c.Kind) >= len(changeCodecs) {
			return m, req, wire.ErrMalformed
		}
		if req.Changes[i], err = changeCodecs[c.Kind].decode([]byte(c.Data)); err != nil {
			return m, req, err
		}
	}
	return m, req, nil
}

func encodeAnswer(id uint64, a answer) []byte {
	m := answerMessage{ID: id, Retry: a.retry, Index: a.index, Err: encodeError(a.err), Quorum: a.quorum}
	var deleted deletedMessage
	for _, o := range a.outcomes {
		m.Outcomes, deleted = append(m.Outcomes, outcomeMessage{encodeError(o.Err), o.Topic, o.Repeat}), append(deleted, o.Deleted)
	}
	for _, member := range a.quorum.Members {
		m.Times = append(m.Times, [2]int64{encodeTime(member.LastHeard), encodeTime(member.LastCaughtUp)})
	}
	if slices.ContainsFunc(deleted, func(rules []access.Rule) bool { return len(rules) > 0 }) {
		return append(wire.Encode(m), wire.Encode(deleted)...)
	}
	return wire.Encode(m)
}

func decodeAnswer(body []byte) (id uint64, a answer, err error) {
	m, rest, err := wire.Cut[answerMessage](body)
	deleted := make(deletedMessage, len(m.Outcomes))
	if err == nil && len(rest) > 0 {
		deleted, err = wire.Decode[deletedMessage](rest)
	}
	if err != nil || len(m.Times) != len(m.Quorum.Members) || len(deleted) != len(m.Outcomes) {
		return 0, a, wire.ErrMalformed
	}
	a = answer{retry: m.Retry, index: m.Index, err: m.Err.decode(), quorum: m.Quorum}
	for i, o := range m.Outcomes {
		a.outcomes = append(a.outcomes, Outcome{Err: o.Err.decode(), Topic: o.Topic, Repeat: o.Repeat, Deleted: deleted[i]})
	}
	for i, times := range m.Times {
		member := &a.quorum.Members[i]
		member.LastHeard, member.LastCaughtUp = decodeTime(times[0]), decodeTime(times[1])
	}
	return m.ID, a, nil
}

func encodeError(err *metadata.Error) *errorMessage {
	if err == nil {
		return nil
	}
	return &errorMessage{err.Kind.Code, err.Reason}
}

func (m *errorMessage) decode() *metadata.Error {
	if m == nil {
		return nil
	}
	kind := kerr.TypedErrorForCode(m.Code)
	if kind == nil {
		kind = kerr.UnknownServerError
	}
	return &metadata.Error{Kind: kind, Reason: m.Reason}
}

func encodeTime(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func decodeTime(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}
