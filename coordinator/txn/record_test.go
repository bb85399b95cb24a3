package txn

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/engine/batch"
)

var fullStatus = status{
	producer: Producer{7, finalEpoch + 1}, previousID: 5, nextID: 9, lastEpoch: finalEpoch,
	state: prepareCommit, timeoutMillis: 1000, started: 11, updated: 12, serial: 1 << 40,
	partitions: []Partition{
		{engine.LogID{Topic: [16]byte{1}, Partition: 2}, "orders"}, {engine.LogID{Topic: [16]byte{1}, Partition: 3}, "orders"},
		{engine.LogID{Topic: [16]byte{2}, Partition: 2}, "orders"}, // Deleted and created again.
	},
}

func TestRecordIsKafkas(t *testing.T) {
	record := new(encoder).encode(testID, &fullStatus)[0]
	var key kmsg.TxnMetadataKey
	var value kmsg.TxnMetadataValue
	if key.ReadFrom(record.Key) != nil || value.ReadFrom(record.Value) != nil || key.TransactionalID != testID {
		t.Fatalf("Kafka's schema reads %+v, %+v", key, value)
	}
	if id, got, err := decode(record); id != testID || err != nil || !reflect.DeepEqual(got, fullStatus) {
		t.Errorf("got %q, %+v, %v", id, got, err)
	}
}

func TestLoadRefusesDamageAndNewerRecords(t *testing.T) {
	c, record := newRig(t).c, new(encoder).encode(testID, &fullStatus)[0]
	for n := range record.Value {
		if c.Load(batch.Record{Key: record.Key, Value: record.Value[:n]}) == nil {
			t.Errorf("a value cut to %d bytes is loaded", n)
		}
	}
	for n := range record.Key {
		if c.Load(batch.Record{Key: record.Key[:n], Value: record.Value}) == nil {
			t.Errorf("a key cut to %d bytes is loaded", n)
		}
	}
	const stateAt = 16
	damaged := bytes.Clone(record.Value)
	if damaged[stateAt] = 99; c.Load(batch.Record{Key: record.Key, Value: damaged}) == nil {
		t.Error("an unknown state is loaded")
	}
	newer := bytes.Clone(record.Value)
	newer[1]++
	for _, r := range []batch.Record{{Key: []byte{0, 9}, Value: []byte{1}}, {Key: record.Key, Value: newer}} {
		if err := c.Load(r); !errors.Is(err, metadata.ErrNewer) || len(c.entries) > 0 {
			t.Errorf("a newer record: %v, with %d ids", err, len(c.entries))
		}
	}
}

func TestPartitionOfIsKafkas(t *testing.T) {
	// Java hashes these to 99162322 and to the lowest int.
	for id, want := range map[string]int32{"hello": 22, "polygenelubricants": 0} {
		if got := PartitionOf(id, 50); got != want {
			t.Errorf("%q is in partition %d, not %d", id, got, want)
		}
	}
}
