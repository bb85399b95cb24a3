package golden

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	pb "go.etcd.io/raft/v3/raftpb"

	"millrace/coordinator/controller/quorum"
	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/controller/wire"
	"millrace/coordinator/metadata"
	"millrace/engine/batch"
	"millrace/engine/format"
	"millrace/netio/portable"
	"millrace/tools/sim"
)

const (
	crashedFixture, upgradedFixture = "testdata/1-crashed", "testdata/1-upgraded"

	future = 99 // A version of anything.
)

// postdate gives a file the version of the future, and a sealed one the checksum to go with it.
func (d disks) postdate(path string) {
	file := d[path]
	sealed := format.Sealed(bytes.NewReader(file), int64(len(file)))
	if binary.BigEndian.PutUint32(file[8:], future); sealed {
		d[path] = format.Seal(file[:len(file)-4])
	}
}

func wantParts(t *testing.T, message string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(message, part) {
			t.Errorf("%q is not in: %s", part, message)
		}
	}
	if strings.Contains(message, "damage") || strings.Contains(message, "salvage") {
		t.Errorf("it is taken for damage: %s", message)
	}
}

// wantRefused starts a node, which must say why it cannot, and leave every file as it is.
func wantRefused(t *testing.T, root string, parts ...string) {
	t.Helper()
	before := readDisks(t, os.DirFS(root))
	_, err := start(t, root)
	wantParts(t, fmt.Sprint(err), parts...)
	if after := readDisks(t, os.DirFS(root)); !maps.EqualFunc(before, after, bytes.Equal) {
		t.Errorf("files have changed, from %q to %q", before.paths(), after.paths())
	}
}

func TestANewerFileIsRefusedAndNothingChanges(t *testing.T) {
	for _, stem := range []string{crashedFixture, upgradedFixture} {
		for _, path := range load(t, stem).paths() {
			if !slices.ContainsFunc([]string{"/identity", "/shard-", ".unplaced", "/metadata.log"}, func(part string) bool { return strings.Contains(path, part) }) {
				continue
			}
			t.Run(filepath.Base(stem)+"/"+path, func(t *testing.T) {
				d := load(t, stem)
				d.postdate(path)
				wantRefused(t, d.unpack(t), path, fmt.Sprint(future), "newer")
			})
		}
	}
}

// These files hold nothing that the segments do not.
func TestANewerIndexIsNotReadButMadeAgain(t *testing.T) {
	for _, suffix := range []string{".index", ".aborts"} {
		t.Run(suffix, func(t *testing.T) {
			d := load(t, crashedFixture)
			path := d.last(t, "/orders-0-", "/00000000000000000000-", suffix)
			sound := slices.Clone(d[path])
			d.postdate(path)
			root := d.unpack(t)
			n, err := start(t, root)
			check(t, err)
			tr := &transcript{node: n, stored: inspectMetadata(t, d[metadataLog]).Latest.Image}
			tr.records(partition{Topic: tr.stored.Topic("orders")})
			check(t, n.stop())
			if got := tr.String(); !strings.Contains(transcriptOf(t, crashedFixture), got) {
				t.Errorf("the partition reads as:\n%s", got)
			}
			if !bytes.Equal(readDisks(t, os.DirFS(root))[path], sound) {
				t.Error("the file is not as it was before")
			}
		})
	}
}

func TestNewerMetadataIsRefusedAndNothingChanges(t *testing.T) {
	next := metadata.Formats{Min: 1, Max: future}
	cases := map[string]struct {
		write func(*raftlog.File) error
		says  string
	}{
		"entry":    {appendEntry([]byte{future, 0}), "format 99"},
		"record":   {appendEntry(entryOfKind(future)), "record kind 99"},
		"snapshot": {postdateSnapshot, "format 99"},
		"cluster": {
			appendEntry(metadata.EncodeRecords([]metadata.Record{&metadata.RegisterBroker{ID: 1, Formats: next}, &metadata.FinalizeFormat{Version: future}})),
			"the cluster's format is 99",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			root, sys := load(t, crashedFixture).unpack(t), portable.New()
			f := raftlog.New(sys.FS(), filepath.Dir(filepath.Join(root, metadataLog)), nil)
			check(t, f.Open(func() error { return nil }, slog.New(slog.DiscardHandler)))
			check(t, errors.Join(c.write(f), f.Close(), sys.Close()))
			wantRefused(t, root, metadataLog, c.says, "newer version of Millrace")
		})
	}
}

func appendEntry(data []byte) func(*raftlog.File) error {
	return func(f *raftlog.File) error {
		hard, _, _ := f.Storage.InitialState()
		_, last := raftlog.IndexRange(f.Storage)
		return f.Append(raftlog.NewFrame(hard, []*pb.Entry{{Term: hard.Term, Index: new(last + 1), Data: data}}))
	}
}

func postdateSnapshot(f *raftlog.File) error {
	snapshot, _ := f.Storage.Snapshot()
	_, image, err := wire.Cut[quorum.Roster](snapshot.GetData())
	if err != nil {
		return err
	}
	image[0] = future
	frame := raftlog.NewFrame(&pb.HardState{Term: snapshot.GetMetadata().Term, Commit: snapshot.GetMetadata().Index}, nil)
	frame.Snapshot = snapshot
	return f.Replace(frame)
}

func TestEveryCoordinatorsRecordHasALastVersion(t *testing.T) {
	for topic, load := range coordinators {
		for kind, version := range newestVersions(topic) {
			wantParts(t, fmt.Sprint(load(stateRecord(kind, version+1))), fmt.Sprint("version ", version+1), "newer version of Millrace")
		}
	}
}

// A coordinator that skipped such a record would answer from half of its state, and then overwrite the rest.
func TestANewerRecordStopsItsCoordinatorAndIsKept(t *testing.T) {
	questions := map[string]kmsg.Request{
		sim.OffsetsTopic:      &kmsg.DescribeGroupsRequest{Groups: []string{"readers"}},
		sim.TransactionsTopic: &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"idle"}},
	}
	for topic, question := range questions {
		for says, record := range map[string]batch.Record{"kind 99": stateRecord(future, 0), "version 99": stateRecord(0, future)} {
			t.Run(topic+"/"+says, func(t *testing.T) {
				d := load(t, upgradedFixture)
				segment := d.last(t, topic, ".log")
				d[segment] = appendRecord(d[segment], record)
				root := d.unpack(t)
				n, err := start(t, root)
				check(t, err)
				n.await("a refusal", func() error {
					if _, err := n.try(question); !errors.Is(err, kerr.CoordinatorNotAvailable) {
						return fmt.Errorf("the answer is %v", err) //nolint:errorlint // It may be nil.
					}
					return nil
				})
				check(t, n.stop())
				wantParts(t, n.warnings.String(), topic, says, "newer version of Millrace")
				if !bytes.Equal(readDisks(t, os.DirFS(root))[segment], d[segment]) {
					t.Errorf("%s has changed", segment)
				}
			})
		}
	}
}

func appendRecord(segment []byte, r batch.Record) []byte {
	last := batch.Batch(segment)
	for last.Size() < len(last) {
		last = last[last.Size():]
	}
	var w batch.Builder
	r.Timestamp = last.MaxTimestamp()
	w.Add(r)
	b := w.Build()
	b.Place(last.NextOffset(), last.LeaderEpoch())
	return append(segment, b...)
}
