package raftlog

import (
	"encoding/binary"
	"slices"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

var testIdentity = Identity{RaftID: 9, Node: 1, Cluster: "cluster"}

func entriesFrame(term, commit uint64, indexes ...uint64) *pb.Message {
	frame := NewFrame(&pb.HardState{Term: &term, Commit: &commit}, nil)
	for _, index := range indexes {
		frame.Entries = append(frame.Entries, &pb.Entry{Term: &term, Index: &index})
	}
	return frame
}

// logWith returns a log of a snapshot at index 1, and entries 2 and 3.
func logWith(t testing.TB, payloads ...[]byte) []byte {
	first := entriesFrame(1, 1, 2, 3)
	first.Snapshot = &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: first.Commit, Term: first.Term}}
	data, err := testIdentity.encodeFile(first)
	if err != nil {
		t.Fatal(err)
	}
	for _, payload := range payloads {
		sum := testIdentity.checksum(int64(len(data)), payload)
		data = binary.BigEndian.AppendUint32(data, uint32(len(payload)))
		data = append(binary.BigEndian.AppendUint32(data, sum), payload...)
	}
	return data
}

func payloadOf(t testing.TB, frame *pb.Message) []byte {
	payload, err := proto.Marshal(frame)
	if err != nil {
		t.Fatal(err)
	}
	return payload
}

func TestLaterFrameOverwritesEntries(t *testing.T) {
	c, err := parseLog(logWith(t, payloadOf(t, entriesFrame(2, 1, 2))))
	if err != nil {
		t.Fatal(err)
	}
	_, last := IndexRange(c.Storage)
	if term, _ := c.Storage.Term(last); last != 2 || term != 2 {
		t.Errorf("the last entry is %d of term %d", last, term)
	}
}

func TestImpossibleFramesAreDamage(t *testing.T) {
	for _, frame := range []*pb.Message{entriesFrame(1, 1, 5), entriesFrame(1, 1, 1), entriesFrame(1, 1, 4, 4), entriesFrame(1, 4), entriesFrame(1, 0)} {
		if _, err := parseLog(logWith(t, payloadOf(t, frame))); err == nil {
			t.Errorf("%v passed", frame)
		}
	}
}

// FuzzLog gets past the checksums with payload, and meets them with patch.
func FuzzLog(f *testing.F) {
	f.Add(payloadOf(f, entriesFrame(2, 3, 4, 5)), uint16(0), []byte{})
	f.Add([]byte{}, uint16(firstFrame), []byte{0xff})
	f.Fuzz(func(t *testing.T, payload []byte, at uint16, patch []byte) {
		data := logWith(t, payload)
		copy(data[int(at)%len(data):], patch)
		c, err := parseLog(slices.Clip(data))
		if err != nil {
			return
		}
		state, _, _ := c.Storage.InitialState()
		if first, last := IndexRange(c.Storage); c.end < c.marked || c.end > int64(len(data)) || state.GetCommit() < first-1 || state.GetCommit() > last {
			t.Fatalf("end %d, mark %d, entries %d to %d, state %v", c.end, c.marked, first, last, state)
		}
	})
}
