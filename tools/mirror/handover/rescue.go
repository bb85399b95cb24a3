package handover

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/engine/batch"
	"millrace/tools/cli/recordjson"
	"millrace/tools/mirror/compare"
)

const (
	fetchByName   = 12 // The last version of Fetch that needs no topic id.
	readCommitted = 1
	maxInflated   = 1 << 30
)

// A tail is what only the old primary has. That begins below the fork where the promotion
// aborted a transaction that the old primary went on to commit.
type tail struct {
	abortedThere map[int64]batch.Offset // By producer: where such a transaction may begin.
	uncommitted  map[int64][]span       // By producer, in order.
}

// eachInTail visits the tail's batches, with its markers.
func (f *Forked) eachInTail(ctx context.Context, visit func(batch.Batch) error) error {
	from := f.Fork
	for _, first := range f.tail.abortedThere {
		from = min(from, first)
	}
	return compare.Each(ctx, &partition{f.old.Place, f.old.site, bulkBytes}, from, f.End, func(b batch.Batch) error {
		if first, aborted := f.tail.abortedThere[b.ProducerID()]; b.NextOffset() > f.Fork || aborted && b.BaseOffset() >= first {
			return visit(b)
		}
		return nil
	})
}

func (t tail) committed(b batch.Batch) bool {
	runs := t.uncommitted[b.ProducerID()]
	i, _ := slices.BinarySearchFunc(runs, b.BaseOffset(), func(run span, offset batch.Offset) int { return cmp.Compare(run.end-1, offset) })
	return !b.Transactional() || i == len(runs) || runs[i].start > b.BaseOffset()
}

// survey learns each transaction's outcome, and counts the records.
func (f *Forked) survey(ctx context.Context) (err error) {
	f.tail.uncommitted = map[int64][]span{}
	if f.tail.abortedThere, err = f.promoted.abortedAcross(ctx, f.Fork); err != nil {
		return err
	}
	type transaction struct {
		first   batch.Offset
		records int64
	}
	open := map[int64]transaction{}
	giveUp := func(producer int64, end batch.Offset) {
		f.Uncommitted += open[producer].records
		f.tail.uncommitted[producer] = append(f.tail.uncommitted[producer], span{open[producer].first, end})
	}
	err = f.eachInTail(ctx, func(b batch.Batch) error {
		t, begun := open[b.ProducerID()]
		switch marker, _ := b.Marker(); {
		case !b.Transactional():
			f.Records += int64(b.Count())
		case !b.Control():
			if !begun {
				t.first = b.BaseOffset()
			}
			open[b.ProducerID()] = transaction{t.first, t.records + int64(b.Count())}
		case marker.Commit:
			f.Records += t.records
		case begun:
			giveUp(b.ProducerID(), b.BaseOffset())
		}
		if b.Control() {
			delete(open, b.ProducerID())
		}
		f.LastTimestamp = timeOf(b)
		return nil
	})
	for producer := range open {
		giveUp(producer, f.End)
	}
	return err
}

// abortedAcross returns the first offsets of the aborted transactions that begin below an offset and end at or above it.
func (p *partition) abortedAcross(ctx context.Context, offset batch.Offset) (map[int64]batch.Offset, error) {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.ReplicaID, req.SessionEpoch, req.IsolationLevel = fetchByName, -1, -1, readCommitted
	req.MaxBytes, req.MinBytes, req.MaxWaitMillis = sampleBytes, 1, 500
	part := kmsg.NewFetchRequestTopicPartition()
	part.Partition, part.FetchOffset, part.PartitionMaxBytes = p.Index, int64(offset), sampleBytes
	req.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	return askLeader(ctx, p, func(ctx context.Context) (map[int64]batch.Offset, error) {
		if p.Leader == "" {
			return nil, kerr.LeaderNotAvailable
		}
		resp := kmsg.FetchResponse{Version: fetchByName}
		if err := p.site.Ask(ctx, p.Leader, req, &resp); err != nil || len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
			return nil, cmp.Or(err, errNotYet)
		}
		answer, across := resp.Topics[0].Partitions[0], map[int64]batch.Offset{}
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil && !errors.Is(err, kerr.OffsetOutOfRange) {
			return nil, err
		}
		for _, t := range answer.AbortedTransactions {
			if t.FirstOffset < int64(offset) {
				across[t.ProducerID] = batch.Offset(t.FirstOffset)
			}
		}
		return across, nil
	})
}

// save writes TOPIC.jsonl and uncommitted/TOPIC.jsonl in a new directory, which is durable when it returns.
func save(ctx context.Context, parent string, all []*Forked) (dir string, err error) {
	if dir, err = os.MkdirTemp(parent, "failback-"+time.Now().UTC().Format("20060102-150405")+"-"); err != nil {
		return "", err
	}
	aside := filepath.Join(dir, "uncommitted")
	err = os.Mkdir(aside, 0o700)
	for _, f := range all {
		if err == nil && f.Records > 0 {
			err = f.appendTo(ctx, dir, true)
		}
		if err == nil && f.Uncommitted > 0 {
			err = f.appendTo(ctx, aside, false)
		}
	}
	if err = cmp.Or(err, syncDir(aside), syncDir(dir), syncDir(parent)); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir)) // Half of the records must not pass for all.
	}
	return dir, nil
}

func (f *Forked) appendTo(ctx context.Context, dir string, committed bool) error {
	file, err := os.OpenFile(filepath.Join(dir, filepath.Base(f.Topic+".jsonl")), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	var checker batch.Checker
	buffered := bufio.NewWriter(file)
	lines := json.NewEncoder(buffered)
	err = f.eachInTail(ctx, func(b batch.Batch) error {
		if b.Control() || f.tail.committed(b) != committed {
			return nil
		}
		for r, err := range checker.Records(b, maxInflated) {
			if err := cmp.Or(err, lines.Encode(f.line(r))); err != nil {
				return err
			}
		}
		return nil
	})
	return cmp.Or(err, buffered.Flush(), file.Sync(), file.Close())
}

func (f *Forked) line(r batch.Record) recordjson.Record {
	record := kgo.Record{Topic: f.Topic, Partition: f.Partition, Offset: int64(r.Offset), Timestamp: time.UnixMilli(r.Timestamp), Key: r.Key, Value: r.Value}
	for _, h := range r.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader(h))
	}
	return recordjson.From(&record)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}
