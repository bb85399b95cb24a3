package quorum

import (
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/controller/wire"
	"millrace/coordinator/metadata"
)

// A Position names one entry, for ever.
type Position struct{ Term, Index uint64 }

// A state is the result of the entries up to a position. A copy may go to a job.
type state struct {
	at     Position
	roster Roster
	image  *metadata.Image
}

// foundingIndex is the position of the snapshot that every founder starts from. A node
// that joins later starts from index zero, with a roster only to find the others by.
const foundingIndex = 1

func firstState(roster Roster) state {
	s := state{roster: roster, image: metadata.Empty()}
	if roster.Edition.Index == foundingIndex {
		s.at = Position{1, foundingIndex}
	}
	return s
}

// snapshot's data is the roster and then the image.
func (s state) snapshot() *pb.Snapshot {
	meta := &pb.SnapshotMetadata{Index: new(s.at.Index), Term: new(s.at.Term)}
	if s.at.Index > 0 {
		meta.ConfState = s.roster.confState()
	}
	return &pb.Snapshot{Data: append(wire.Encode(s.roster), s.image.Snapshot()...), Metadata: meta}
}

// firstFrame is a whole log that holds s.
func (s state) firstFrame() *pb.Message {
	frame := raftlog.NewFrame(&pb.HardState{Term: new(s.at.Term), Commit: new(s.at.Index)}, nil)
	frame.Snapshot = s.snapshot()
	return frame
}

func restore(snapshot *pb.Snapshot) (state, error) {
	s := state{at: Position{snapshot.GetMetadata().GetTerm(), snapshot.GetMetadata().GetIndex()}}
	roster, image, err := decodeRoster(snapshot.GetData())
	if s.roster = roster; err == nil {
		s.image, err = metadata.Restore(image)
	}
	if err != nil {
		return s, fmt.Errorf("the snapshot at entry %d: %w", s.at.Index, err)
	}
	return s, nil
}

// apply is the one way that the state changes, live and on replay alike.
func (s *state) apply(entry *pb.Entry) (err error) {
	s.at = Position{entry.GetTerm(), entry.GetIndex()}
	switch {
	case entry.GetType() == pb.EntryConfChange:
		err = s.applyChange(entry.GetData())
	case entry.GetType() != pb.EntryNormal:
		err = fmt.Errorf("type %v: %w", entry.GetType(), metadata.ErrNewer)
	case len(entry.GetData()) > 0:
		err = s.applyRecords(entry.GetData())
	}
	if err != nil {
		return fmt.Errorf("entry %d: %w", s.at.Index, err)
	}
	return nil
}

func (s *state) applyChange(data []byte) error {
	envelope := new(pb.ConfChange)
	if err := proto.Unmarshal(data, envelope); err != nil {
		return err
	}
	c, err := wire.Decode[change](envelope.GetContext())
	if err != nil {
		return err
	}
	next := s.roster.after(c, s.at.Index)
	if err = next.check(); err == nil {
		s.roster = next
	}
	return err
}

func (s *state) applyRecords(data []byte) error {
	records, err := metadata.DecodeRecords(data)
	if err != nil {
		return err
	}
	draft := s.image.Edit()
	for _, r := range records {
		_ = draft.Apply(r) // The leader has tried it on the same image, and answers.
		if gone, ok := r.(*metadata.UnregisterBroker); ok {
			s.markLeaving(gone.ID, &draft.Image)
		}
	}
	s.image = draft.Freeze()
	return nil
}

func (s *state) markLeaving(node int32, image *metadata.Image) {
	_, registered := image.Broker(node)
	if m, ok := s.roster.Member(node); ok && !registered {
		m.Leaving = true
		s.roster = s.roster.after(change{Member: m}, s.at.Index)
	}
}
