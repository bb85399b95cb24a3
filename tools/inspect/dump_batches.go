package inspect

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/engine"
	"millrace/engine/batch"
	"millrace/tools/cli/recordjson"
)

// maxInflated bounds the memory that one batch's records may take.
const maxInflated = 256 << 20

type batchDump struct {
	*dump
	topic     string
	partition int32
	from      engine.Offset
	checker   batch.Checker
	file      string // Of the last batch printed.
}

type batchLine struct {
	Type             string        `json:"type"`
	File             string        `json:"file"`
	Position         int64         `json:"position"`
	Bytes            int           `json:"bytes"`
	First            engine.Offset `json:"first_offset"`
	Last             engine.Offset `json:"last_offset"`
	Records          int32         `json:"records"`
	LeaderEpoch      batch.Epoch   `json:"leader_epoch"`
	MaxTimestamp     int64         `json:"max_timestamp"`
	Codec            string        `json:"codec"`
	ProducerID       int64         `json:"producer_id"`
	ProducerEpoch    int16         `json:"producer_epoch"`
	Sequence         int32         `json:"sequence"`
	Kind             string        `json:"kind"`
	CoordinatorEpoch *int32        `json:"coordinator_epoch,omitempty"`
}

func (d *dump) batches(topic string, partition int32) *batchDump {
	d.heading("OFFSETS              ", "POSITION  ", "BYTES  ", "RECORDS", "EPOCH", "NEWEST                  ", "CODEC ", "PRODUCER/EPOCH/SEQUENCE", "KIND")
	return &batchDump{dump: d, topic: topic, partition: partition, from: engine.Offset(d.from)}
}

func (d *batchDump) visitor() engine.Visitor {
	return engine.Visitor{Batch: d.batch, Finding: d.finding}
}

func (d *batchDump) batch(b engine.Swept) error {
	switch {
	case b.NextOffset() <= d.from:
		return nil
	case int64(b.BaseOffset()) >= d.until:
		return errEnough
	case b.Path != d.file && d.json == nil:
		d.file = b.Path
		if err := d.line("# " + filepath.Base(b.Path)); err != nil {
			return err
		}
	}
	l, producer := newBatchLine(b), "-"
	if l.ProducerID >= 0 {
		producer = fmt.Sprintf("%d/%d/%d", l.ProducerID, l.ProducerEpoch, l.Sequence)
	}
	err := d.row(l, (&span{l.First, l.Last}).String(), decimal(l.Position), decimal(l.Bytes), decimal(l.Records),
		decimal(l.LeaderEpoch), timestamp(l.MaxTimestamp), l.Codec, producer, l.Kind)
	if err != nil || !d.records || b.Control() {
		return err
	}
	return d.recordsOf(b)
}

func newBatchLine(b engine.Swept) batchLine {
	l := batchLine{
		Type: "batch", File: b.Path, Position: int64(b.Position), Bytes: len(b.Batch), First: b.BaseOffset(), Last: b.NextOffset() - 1,
		Records: b.Count(), LeaderEpoch: b.LeaderEpoch(), MaxTimestamp: b.MaxTimestamp(), Codec: b.Codec().String(),
		ProducerID: b.ProducerID(), ProducerEpoch: b.ProducerEpoch(), Sequence: b.BaseSequence(), Kind: "data",
	}
	switch marker, isMarker := b.Marker(); {
	case isMarker && marker.Commit:
		l.Kind, l.CoordinatorEpoch = "commit", &marker.CoordinatorEpoch
	case isMarker:
		l.Kind, l.CoordinatorEpoch = "abort", &marker.CoordinatorEpoch
	case b.Control():
		l.Kind = "control"
	case b.Transactional():
		l.Kind = "transactional"
	}
	return l
}

func timestamp(millis int64) string {
	if millis < 0 {
		return "-"
	}
	return recordjson.Timestamp(&kgo.Record{Timestamp: time.UnixMilli(millis)})
}

func (d *batchDump) recordsOf(b engine.Swept) error {
	for r, err := range d.checker.Records(b.Batch, maxInflated) {
		if err != nil { // The CRC holds, so this is what was stored.
			return d.finding(engine.Finding{Path: b.Path, Position: b.Position, Cause: "cannot show the batch's records: " + err.Error()})
		}
		if r.Offset >= d.from && int64(r.Offset) < d.until {
			if err := d.record(r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *batchDump) record(r batch.Record) error {
	whole := kgo.Record{Topic: d.topic, Partition: d.partition, Offset: int64(r.Offset), Timestamp: time.UnixMilli(r.Timestamp), Key: r.Key, Value: r.Value}
	for _, h := range r.Headers {
		whole.Headers = append(whole.Headers, kgo.RecordHeader(h))
	}
	return d.emit(struct {
		Type string `json:"type"`
		recordjson.Record
	}{"record", recordjson.From(&whole)}, func() string { return recordText(r) })
}

func recordText(r batch.Record) string {
	var line strings.Builder
	fmt.Fprintf(&line, "  %d  %s  key=%s value=%s", r.Offset, timestamp(r.Timestamp), quoted(r.Key), quoted(r.Value))
	for _, h := range r.Headers {
		fmt.Fprintf(&line, " header:%q=%s", h.Key, quoted(h.Value))
	}
	return line.String()
}

func quoted(field []byte) string {
	if field == nil {
		return "null"
	}
	return strconv.Quote(string(field))
}
