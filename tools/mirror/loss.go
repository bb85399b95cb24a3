package mirror

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/engine/batch"
)

// room counts the offsets from end on that are vacant before a batch. Kafka may leave the husk of a marker, which counts too.
func room(next batch.Batch, end int64) int64 {
	if next.Control() && next.Count() == 0 {
		return int64(next.NextOffset()) - end
	}
	return int64(next.BaseOffset()) - end
}

// An openTransaction has records from first on, and no marker yet.
type openTransaction struct {
	abort batch.Marker
	first int64
}

func (s *stream) openAt(side *Side, at Place) (open []openTransaction, err error) {
	req := kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: at.Topic, Partitions: []int32{at.Index}}}}
	var resp kmsg.DescribeProducersResponse
	err = side.Ask(s.ctx, at.Leader, &req, &resp)
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			err = kerr.ErrorForCode(p.ErrorCode)
			for _, producer := range p.ActiveProducers {
				if producer.CurrentTxnStartOffset >= 0 {
					abort := batch.Marker{ProducerID: producer.ProducerID, ProducerEpoch: int16(producer.ProducerEpoch), CoordinatorEpoch: max(producer.CoordinatorEpoch, 0)}
					open = append(open, openTransaction{abort, producer.CurrentTxnStartOffset})
				}
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("listing the %s's open transactions: %w", side.Name, err)
	}
	return open, nil
}

// passExpired goes on at the source's start, if it may. Any transaction's marker may have been among the
// lost offsets, so all are aborted there; what they write later is decided by their next marker, as at the source.
func (s *stream) passExpired(free int64) error {
	if s.blank && s.run.mayBeginAt(s.index, s.next) {
		return nil
	}
	if !s.snapshot().accepts {
		return faultf(Expired, "offsets %d to %d were deleted at the source before they were copied; run the mirror with --accept-loss %s to go on without them",
			s.end, s.next-1, s.run.Source)
	}
	s.mirror.Logger.Warn("going on without records that have expired", "topic", s.run.Source, "partition", s.index, "first", s.end, "last", s.next-1)
	open, err := s.openAt(s.mirror.Target, s.to)
	if err == nil && int64(len(open)) > free {
		open, err = s.endedInGap(open)
	}
	if err != nil {
		return err
	}
	var markers []batch.Marker
	for _, t := range open {
		markers = append(markers, t.abort)
	}
	_, err = s.abort(markers, free)
	return err
}

// endedInGap leaves out the transactions for which the source has, or will have, a later marker.
// The rest have each lost one, so the gap has room for theirs.
func (s *stream) endedInGap(open []openTransaction) ([]openTransaction, error) {
	running, err := s.openAt(s.mirror.Source, s.from)
	if err != nil {
		return nil, err
	}
	drop := func(producer int64) {
		open = slices.DeleteFunc(open, func(t openTransaction) bool { return t.abort.ProducerID == producer })
	}
	for _, t := range running {
		drop(t.abort.ProducerID)
	}
	err = s.scan(s.next, func(b batch.Batch) bool {
		if b.Transactional() {
			drop(b.ProducerID())
		}
		return len(open) > 0
	})
	return open, err
}

// passCompacted finds the open transactions of which the source has no batch left, since only those can lose their
// markers. Their records were all aborted or replaced, so to abort them hides nothing that the source still has.
func (s *stream) passCompacted(free int64) error {
	open, err := s.openAt(s.mirror.Target, s.to)
	if err != nil {
		return err
	}
	for _, t := range open {
		survives := false
		err := s.scan(t.first, func(b batch.Batch) bool {
			within := int64(b.BaseOffset()) < s.end
			survives = within && b.ProducerID() == t.abort.ProducerID && b.Count() > 0
			return within && !survives
		})
		if err != nil {
			return err
		}
		if !survives {
			s.doubtful = append(s.doubtful, t.abort)
		}
	}
	switch {
	case free == 0:
		return nil
	case len(s.doubtful) == 0:
		s.flagTombstones()
		return nil
	case !s.snapshot().accepts:
		return faultf(Compacted, "the source has compacted away a transaction of producer %d that is open in the copy, and its marker may have gone from offset %d on; "+
			"run the mirror with --accept-loss %s to abort it and go on", s.doubtful[0].ProducerID, s.end, s.run.Source)
	}
	s.doubtful, err = s.abort(s.doubtful, free)
	return err
}

// abort stores markers in vacant offsets, and returns those that do not fit.
func (s *stream) abort(markers []batch.Marker, free int64) ([]batch.Marker, error) {
	for ; len(markers) > 0 && free > 0; markers, free = markers[1:], free-1 {
		s.mirror.Logger.Warn("aborting a transaction whose marker may be lost", "topic", s.run.Target, "partition", s.index, "producer", markers[0].ProducerID)
		b := markers[0].Batch(time.Now().UnixMilli())
		b.Place(batch.Offset(s.end), 0)
		if err := s.store(b); err != nil {
			return markers, err
		}
	}
	return markers, nil
}

// scan shows the source's batches from an offset, or from its start if that is later, while visit asks for more.
func (s *stream) scan(offset int64, visit func(batch.Batch) bool) error {
	start, err := s.mirror.Source.logStart(s.ctx, s.from)
	for offset = max(offset, start); err == nil; {
		var fetched Fetched
		fetched, err = s.read(s.mirror.Source, s.from, offset, pieceBytes)
		for b := range fetched.Batches.All() {
			if offset = int64(b.NextOffset()); !visit(b) {
				return nil
			}
		}
		if err == nil && (len(fetched.Batches) == 0 || offset >= fetched.HighWatermark) {
			return nil
		}
	}
	return fmt.Errorf("reading the source from offset %d: %w", offset, err)
}
