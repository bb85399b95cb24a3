package quorum

import (
	"slices"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/controller/wire"
)

var testState = firstState(foundingRoster([]link.Card{{Node: 1, RaftID: 1, Addr: "a:1"}, {Node: 2, RaftID: 2, Addr: "b:1"}}))

func marshal(t testing.TB, m proto.Message) []byte {
	data, err := proto.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// message is from member 1 to member 2, in term 2.
func message(kind pb.MessageType, entries ...*pb.Entry) *pb.Message {
	return &pb.Message{Type: &kind, From: new(uint64(1)), To: new(uint64(2)), Term: new(uint64(2)), Index: new(uint64(1)), Entries: entries}
}

func entry(term, index uint64) *pb.Entry { return &pb.Entry{Term: &term, Index: &index} }

func TestMessagesThatRaftWouldPanicAtAreRefused(t *testing.T) {
	termless, misaddressed := message(pb.MsgApp), message(pb.MsgApp)
	termless.Term, misaddressed.From = nil, new(uint64(3))
	for _, m := range []*pb.Message{
		termless, misaddressed, message(pb.MsgProp), message(pb.MsgStorageAppendResp), message(pb.MsgSnap),
		message(pb.MsgApp, entry(2, 3)), message(pb.MsgApp, entry(3, 2)), message(pb.MsgApp, entry(2, 2), entry(1, 3)),
	} {
		if _, err := decodeMessage(marshal(t, m), 1, 2); err == nil {
			t.Errorf("%v passed", m)
		}
	}
}

// FuzzMessage goes on to apply what a message carries.
func FuzzMessage(f *testing.F) {
	snapshot, joining := message(pb.MsgSnap), entry(2, 2)
	snapshot.Snapshot = testState.snapshot()
	joining.Type = pb.EntryConfChange.Enum()
	joining.Data = marshal(f, &pb.ConfChange{Context: wire.Encode(change{Member: Member{Node: 3, RaftID: 3}})})
	f.Add(marshal(f, snapshot))
	f.Add(marshal(f, message(pb.MsgApp, joining, entry(2, 3))))
	f.Fuzz(func(t *testing.T, body []byte) {
		m, err := decodeMessage(body, 1, 2)
		s := testState
		if err == nil && m.GetType() == pb.MsgSnap {
			s, err = restore(m.GetSnapshot())
		}
		if err != nil || slices.ContainsFunc(m.GetEntries(), func(e *pb.Entry) bool { return s.apply(e) != nil }) {
			return
		}
		if again, err := restore(s.snapshot()); err != nil || !slices.Equal(again.roster.Members, s.roster.Members) {
			t.Fatalf("%+v became %+v: %v", s.roster, again.roster, err)
		}
	})
}

func TestWritesMergeInOrder(t *testing.T) {
	d := disk{asked: &pb.HardState{Term: new(uint64(2))}}
	d.add(message(pb.MsgStorageAppend, entry(1, 2), entry(1, 3), entry(1, 4)))
	d.add(message(pb.MsgStorageAppend, entry(2, 3)))
	if got := d.next.entries; len(got) != 2 || got[1].GetTerm() != 2 || d.voteInDoubt() {
		t.Errorf("entries %v, vote in doubt %v", got, d.voteInDoubt())
	}
	vote := message(pb.MsgStorageAppend)
	vote.Vote, vote.Snapshot = new(uint64(1)), testState.snapshot()
	if d.add(vote); len(d.next.entries) != 0 || !d.voteInDoubt() {
		t.Errorf("entries %v, vote in doubt %v", d.next.entries, d.voteInDoubt())
	}
}
