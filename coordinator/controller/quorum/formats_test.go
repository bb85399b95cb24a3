package quorum

import (
	"errors"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/metadata"
	"millrace/netio"
	"millrace/netio/portable"
)

// writeLog makes a log whose snapshot holds the outcome of some records, with an entry for each list after them.
func writeLog(t testing.TB, applied []metadata.Record, entries ...[]metadata.Record) (_ netio.FS, dir string) {
	sys, dir := portable.New(), t.TempDir()
	t.Cleanup(func() { _ = sys.Close() })
	s := firstState(foundingRoster([]link.Card{{Node: 1, RaftID: 1}}))
	if err := s.applyRecords(metadata.EncodeRecords(applied)); err != nil {
		t.Fatal(err)
	}
	frame := s.firstFrame()
	for i, records := range entries {
		frame.Entries = append(frame.Entries, &pb.Entry{Term: new(s.at.Term), Index: new(s.at.Index + 1 + uint64(i)), Data: metadata.EncodeRecords(records)})
	}
	f := raftlog.New(sys.FS(), dir, nil)
	if err := errors.Join(f.Create(raftlog.Identity{RaftID: 1, Node: 1, Cluster: "c"}, frame), f.Close()); err != nil {
		t.Fatal(err)
	}
	return sys.FS(), dir
}

func supporting(node int32, newest int16) metadata.Record {
	return &metadata.RegisterBroker{ID: node, Formats: metadata.Formats{Min: 1, Max: newest}}
}

func TestOnlyAFormatInUseIsRefused(t *testing.T) {
	type records = []metadata.Record
	old, upgraded, finalize := supporting(1, 1), supporting(1, 2), &metadata.FinalizeFormat{Version: 2}
	cases := map[string]struct {
		snapshot, entry   records
		replayed, refused bool
	}{
		"never upgraded":               {snapshot: records{old}, entry: records{old}},
		"upgraded in the snapshot":     {snapshot: records{old, upgraded}},
		"upgraded in an entry":         {snapshot: records{old}, entry: records{upgraded}, replayed: true},
		"finalized in vain":            {snapshot: records{old}, entry: records{finalize}, replayed: true},
		"finalized in an entry":        {snapshot: records{old, upgraded}, entry: records{finalize}, replayed: true, refused: true},
		"finalized in the snapshot":    {snapshot: records{old, upgraded, finalize}, replayed: true, refused: true},
		"founded by the newer, lately": {entry: records{upgraded}, replayed: true, refused: true},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			fs, dir := writeLog(t, c.snapshot, c.entry)
			if err := RefuseNewer(fs, dir, 1); errors.Is(err, metadata.ErrNewer) != c.refused {
				t.Errorf("the verdict is %v; want a refusal: %v", err, c.refused)
			}
			f := raftlog.New(fs, dir, nil)
			if err := f.Read(); err != nil {
				t.Fatal(err)
			}
			if got := mayBeNewer(f, 1); got != c.replayed {
				t.Errorf("the log is replayed: %v; want %v", got, c.replayed)
			}
		})
	}
}
