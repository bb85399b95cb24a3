package metadata

import (
	"crypto/sha256"
	"encoding/binary"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
)

// FreeProducerID is the first id that the cluster may reserve next.
//
// Mirrored batches keep their producer ids, so each cluster counts from a place of its own:
// above Kafka's, which count from 0, and low enough to stay exact in JavaScript.
func (m *Image) FreeProducerID(clusterID string) int64 {
	digest := sha256.Sum256([]byte(clusterID))
	base := 1<<32 + int64(binary.BigEndian.Uint64(digest[:])>>12)
	if m.nextProducerID < base {
		return base + m.nextProducerID // It keeps the leap of a recovery.
	}
	return m.nextProducerID
}

// ReserveProducerIDs gives a broker the Count ids from First to hand out.
type ReserveProducerIDs struct {
	Node         int32
	BrokerEpoch  int64
	First, Count int64
}

func (r *ReserveProducerIDs) fields(c *codec) {
	number(c, &r.Node)
	number(c, &r.BrokerEpoch)
	number(c, &r.First)
	number(c, &r.Count)
}

func (r *ReserveProducerIDs) apply(d *Draft) *Error {
	if _, err := d.brokerIn(r.Node, r.BrokerEpoch); err != nil {
		return err
	}
	if r.First < d.nextProducerID || r.Count < 1 || r.Count > math.MaxInt64-r.First {
		return Errorf(kerr.InvalidRequest, "cannot reserve %d producer ids from %d: the next is %d", r.Count, r.First, d.nextProducerID)
	}
	d.nextProducerID = r.First + r.Count
	return nil
}
