package quorum

import (
	"cmp"
	"errors"
	"io"

	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/metadata"
	"millrace/netio"
)

// An Inspection is a metadata log, as far as it can be read.
type Inspection struct {
	*raftlog.Inspected
	Term, Vote, Commit uint64
	// Snapshot is the state that Entries apply to, and Latest the state after all of
	// them, committed or not. Their images are empty if there is no sound snapshot.
	Snapshot, Latest Stage
	Entries          []Entry

	edition link.Edition
}

// A Stage is the state at one position.
type Stage struct {
	At      Position
	Members []Member
	Image   *metadata.Image
}

// An Entry holds records, or leaves new Members, or does nothing.
type Entry struct {
	At      Position
	Records []metadata.Record
	Members []Member
}

func (s state) stage() Stage { return Stage{s.at, s.roster.Members, s.image} }

// Inspect reads a log, and changes nothing. It blocks.
func Inspect(file io.ReaderAt, size int64) (*Inspection, error) {
	log, err := raftlog.Inspect(file, size)
	if err != nil {
		return nil, err
	}
	hard, _, _ := log.Storage.InitialState()
	in := &Inspection{Inspected: log, Term: hard.GetTerm(), Vote: hard.GetVote(), Commit: hard.GetCommit()}
	in.Snapshot = firstState(Roster{}).stage()
	in.Latest = in.Snapshot
	if snapshot, _ := log.Storage.Snapshot(); len(snapshot.GetData()) > 0 {
		err = in.replay(snapshot)
	}
	if errors.Is(err, metadata.ErrNewer) {
		return nil, raftlog.Unreadable(err)
	}
	in.Damage = cmp.Or(in.Damage, err)
	return in, nil
}

func (in *Inspection) replay(snapshot *pb.Snapshot) error {
	s, err := restore(snapshot)
	if err != nil {
		return err
	}
	in.Snapshot, in.Latest, in.edition = s.stage(), s.stage(), s.roster.Edition
	for _, entry := range entriesAfter(in.Storage, s.at.Index) {
		if err := s.apply(entry); err != nil {
			return err
		}
		e := Entry{At: s.at}
		if entry.GetType() == pb.EntryConfChange {
			e.Members = s.roster.Members
		} else if len(entry.GetData()) > 0 {
			e.Records, _ = metadata.DecodeRecords(entry.GetData()) // apply has just done the same.
		}
		in.Entries, in.Latest = append(in.Entries, e), s.stage()
	}
	return nil
}

// Refound writes, in dir, the log of a cluster whose only member is id and whose metadata is
// image. As after Recover, the members of old cannot talk to it. It blocks.
func Refound(fs netio.FS, dir string, id raftlog.Identity, old *Inspection, image *metadata.Image) error {
	s := firstState(foundingRoster([]link.Card{{Node: id.Node, RaftID: id.RaftID}}))
	s.image, s.roster.Edition.Recoveries = image, old.edition.Recoveries+1
	f := raftlog.New(fs, dir, nil)
	return errors.Join(f.Create(id, s.firstFrame()), f.Close())
}
