package metadata

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
)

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
	if r.First != d.nextProducerID || r.Count < 1 || r.Count > math.MaxInt64-r.First {
		return Errorf(kerr.InvalidRequest, "cannot reserve %d producer ids from %d: the next is %d", r.Count, r.First, d.nextProducerID)
	}
	d.nextProducerID += r.Count
	return nil
}
