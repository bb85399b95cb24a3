package sim_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
	"millrace/engine/batch"
	"millrace/tools/sim"
)

func TestRetriedAppendStoresNothingAndLearnsTheEnd(t *testing.T) {
	m := loneTarget(t, nil, tinySegments)
	source := m.source(40)
	m.append(0, source...)
	end, err := m.try(m.request(0, source[:3]...))
	wantErr(t, "the retry", err, mirrorwire.ErrMismatch)
	want(t, "the end", end, endOf(source))

	for _, ending := range endings {
		ending.restart(m.Leader())
		for i, b := range source {
			m.wantCopies(int64(b.BaseOffset()), source[i:]...)
			m.wantCopies(endOf(source[:i]), source[i:]...)
		}
	}
}

func TestTheTargetsRulesForProducersDoNotApplyToCopies(t *testing.T) {
	m := loneTarget(t, nil, tinySegments, sim.Settings{
		"max.message.bytes": "100", "compression.type": "zstd", "message.timestamp.type": "LogAppendTime", "message.timestamp.before.max.ms": "0",
	})
	large, stamped := m.plain(0, m.c.Value(9000)), m.plain(1<<40, "stamped")
	stamped.Stamp(m.c.Now() + 5000)
	m.c.RunFor(time.Minute)
	m.append(0, large, stamped)
	m.wantCopies(0, large, stamped)
	offset, at := m.OffsetAt(large.MaxTimestamp() + 1)
	want(t, "the record found by time", [2]int64{offset, at}, [2]int64{1 << 40, stamped.MaxTimestamp()})
}

func TestBadAppendStoresNothingAndStopsThoseBehindIt(t *testing.T) {
	m := loneTarget(t, nil, sim.Settings{"cleanup.policy": "compact"})
	const attributes, lastDelta, count = 22, 26, 60 // The low bytes of each.
	edited := func(b batch.Batch, at int, value byte) batch.Batch {
		b[at] = value
		return sim.Reseal(b)
	}
	rotten := m.plain(1, "b")
	rotten[len(rotten)-2]++
	for name, c := range byKey(map[string]struct {
		bad  batch.Batch
		want error
	}{
		"a wrong CRC":           {rotten, kerr.CorruptMessage},
		"a cut batch":           {m.plain(1, "b")[:65], kerr.CorruptMessage},
		"a cut header":          {m.plain(1, "b")[:20], kerr.CorruptMessage},
		"a falling offset":      {m.plain(0, "b"), kerr.InvalidRecord},
		"a negative offset":     {m.plain(-5, "b"), kerr.InvalidRecord},
		"an overflowing offset": {m.plain(math.MaxInt64, "b"), kerr.InvalidRecord},
		"an unknown codec":      {edited(m.plain(1, "b"), attributes, 7), kerr.InvalidRecord},
		"a false codec":         {edited(m.plain(1, "b"), attributes, 1), kerr.InvalidRecord},
		"too low a count":       {edited(m.plain(1, "b", "c"), count, 1), kerr.InvalidRecord},
		"a false marker":        {edited(m.inTransaction(1, 7, "b"), attributes, 0x30), kerr.InvalidRecord},
		"a wide marker":         {edited(m.marker(1, 7, true), lastDelta, 4), kerr.InvalidRecord},
		"nobody's transaction":  {m.inTransaction(1, -1, "b"), kerr.InvalidRecord},
	}) {
		conn := m.Leader().Dial()
		first, second := conn.Start(m.request(0, m.plain(0, "a"), c.bad)), conn.Start(m.request(2, m.plain(2, "c")))
		_, err := appended(m.c.Await(first))
		wantErr(t, name, err, c.want)
		end, err := appended(m.c.Await(second))
		wantErr(t, "the append behind "+name, err, mirrorwire.ErrMismatch)
		want(t, "the end after "+name, end, 0)
	}
}

func TestCleanerLeavesOnlineALogWhoseRecordsItCannotRead(t *testing.T) {
	m := loneTarget(t, eagerCleaner, tinySegments)
	garbled := m.plain(0, "a")
	binary.BigEndian.PutUint16(garbled[21:], uint16(batch.Gzip))
	source := []batch.Batch{sim.Reseal(garbled), m.plain(1, m.c.Value(5000)), m.plain(2, "b")}
	m.append(0, source...)
	m.Topic().Set("cleanup.policy", "compact")
	m.c.RunUntil("a pass", func() bool { return m.c.Logged("cannot read the records") })
	m.OffsetAt(0)
	m.wantCopies(0, source...)
}

func TestOnlyTheWriterThatTheStateNamesMayWrite(t *testing.T) {
	m := loneTarget(t, nil)
	for _, state := range []string{"following", "sealed", ""} {
		m.Topic().Set("mirror.state", state)
		_, byMirror := m.try(m.request(0))
		_, byPromotion := m.try(closing(m.request(0)))
		want(t, "a mirror is refused when "+state, errors.Is(byMirror, mirrorwire.ErrState), state != "following")
		want(t, "a promotion is refused when "+state, errors.Is(byPromotion, mirrorwire.ErrState), state != "sealed")
		want(t, "a producer is refused when "+state, errors.Is(produceErr(m.Partition, "by "+state), kerr.PolicyViolation), state != "")
	}
	wantErr(t, "a rewind of an ordinary topic", rewound(m.Leader().Ask(m.rewindRequest(0, 0))), mirrorwire.ErrState)
	m.WantOnEveryReplica("by ")
}

func TestReplacingAllSettingsDoesNotPromote(t *testing.T) {
	m := loneTarget(t, nil)
	answer := m.Leader().Ask(&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "orders"}}})
	want(t, "the error", answer.(*kmsg.AlterConfigsResponse).Resources[0].ErrorCode, 0)
	wantErr(t, "a producer", produceErr(m.Partition, "a"), kerr.PolicyViolation)
}

func TestMirroredTransactionsKeepTheirOutcomes(t *testing.T) {
	m := loneTarget(t, nil)
	m.append(0, m.marker(0, 9, false), m.inTransaction(2, 7, "aborted"), m.inTransaction(3, 8, "committed"), m.marker(5, 7, false), m.marker(6, 8, true),
		m.inTransaction(20, 7, "open"), m.plain(21, "plain"))
	for _, ending := range endings {
		want(t, "the last stable offset", m.StableEnd(), 20)
		m.wantConsumed(m.CommittedAt(0), 7, "committed")
		ending.restart(m.Leader())
	}
	wantErr(t, "an operator's abort", m.ForceAbort(m.OpenTransactions()[0]), kerr.PolicyViolation)

	m.Topic().Set("mirror.state", "sealed")
	_, err := m.try(closing(m.request(22, m.marker(22, 7, false))))
	wantErr(t, "the promotion's abort", err, nil)
	m.wantConsumed(m.CommittedAt(0), 23, "committed", "plain")
}

func TestLocalTransactionWritesNoMarkerIntoAMirror(t *testing.T) {
	atADesk(t, func(t *testing.T, d *desk) {
		d.tx.Send(d.p, "local")
		wantErr(t, "the send", d.tx.Flush(), nil)
		d.p.Topic().Set("mirror.state", "following")
		d.tx.End(sim.Committed)
		d.RunFor(5 * time.Second)
		want(t, "the end", d.p.End(), 1)
		want(t, "the transaction", d.tx.State(), "PrepareCommit")
		d.p.Topic().Set("mirror.state", "")

		answer := d.Broker().Ask(sim.SetRequest(kmsg.ConfigResourceTypeTopic, sim.TransactionsTopic, "mirror.state", "following"))
		want(t, "making an internal topic a mirror", answer.(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode, kerr.InvalidConfig.Code)
	})
}

func TestMirroredProducersLeaveRoomForTheClustersOwn(t *testing.T) {
	m := loneTarget(t, sim.Settings{"max.producer.ids.per.partition": "8"})
	for id := range int64(50) {
		m.append(id, m.at(id, batch.Builder{Producer: &batch.Producer{ID: id, BaseSequence: 5}}, "a"))
	}
	m.Topic().Set("mirror.state", "")
	id := m.c.NewProducerID()
	_, err := m.TryProduce(sim.AcksAll, sim.Batch{Values: []string{"own"}, From: &sim.Origin{Producer: id}})
	wantErr(t, "a new producer", err, nil)
	want(t, "its id is out of Kafka's reach", id >= 1<<32, true)
}

func TestOpenTransactionsAreBoundedAndAPrefixIsStored(t *testing.T) {
	m := loneTarget(t, sim.Settings{"max.producer.ids.per.partition": "2"})
	source := []batch.Batch{m.inTransaction(0, 1, "a"), m.inTransaction(1, 2, "b"), m.inTransaction(2, 3, "c"), m.plain(3, "d")}
	_, err := m.try(m.request(0, source...))
	wantErr(t, "the append", err, kerr.PolicyViolation)
	m.wantCopies(0, source[:2]...)
}

func TestAppendsCountForQuotasAndTenants(t *testing.T) {
	c := sim.New(t, sim.Config{})
	m := target{c.CreatePartition("red.orders", following), c, t}
	setQuota(t, c, "client-id", "producer_byte_rate", 10_000)
	limitBytes(t, c, "red", 15_000)
	answer := m.Leader().Ask(m.request(0, m.plain(0, c.Value(200_000)))).(*mirrorwire.AppendResponse)
	want(t, "the mirror is told to pause", answer.ThrottleMillis > 0, true)

	c.RunFor(storedLag)
	_, err := m.try(m.request(1, m.plain(1, "more")))
	wantErr(t, "an append to a full tenant", err, kerr.PolicyViolation)
	want(t, "the end that a probe finds", m.probe(), 1)
}

func TestFillersAreInvisibleAndHoldNoRecordsBack(t *testing.T) {
	m := loneTarget(t, checkEverySecond, sim.Settings{"retention.ms": "60000"})
	old := m.plain(1000, "old")
	m.c.RunFor(50 * time.Second)
	m.append(0, batch.Filler(1000))
	m.wantConsumed(m.At(0), 1000)
	m.append(1000, old, batch.Filler(1500), batch.Filler(2000))
	m.wantConsumed(m.At(0), 2000, "old")

	m.c.RunFor(12 * time.Second)
	want(t, "the start", m.Start(), 2000)
	cutAndRestart(m.Leader())
	want(t, "the end", m.probe(), 2000)
}

func TestMirrorIsCompactedAcrossWideGapsAndItsStartCanMove(t *testing.T) {
	m := loneTarget(t, eagerCleaner, tinySegments, sim.Settings{"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0"})
	var source []batch.Batch
	for i := range int64(4) {
		source = append(source, m.plain(i<<40, "key"))
	}
	m.append(0, append(source, batch.Filler(4<<40))...)
	last := m.plain(5<<40, "last")
	m.append(4<<40, last)
	m.wantCopies(0, source[3], last)

	start, err := m.DeleteRecords(4<<40 + 9)
	wantErr(t, "DeleteRecords", err, nil)
	cutAndRestart(m.Leader())
	m.wantCopies(start, last)
}

func TestTwoMirrorsAtOnceStoreEachBatchOnce(t *testing.T) {
	stagedTarget(t, nil, func(t *testing.T, _ *stage, m target) {
		source := m.source(40)
		from := m.probe()
		want(t, "the end", m.await(slices.Concat(m.pipeline(source[:25], from), m.pipeline(source, from), m.pipeline(source, from))) > 0, true)
		m.catchUp(source)
		m.wantCopies(0, source...)
	})
}

func TestProbeAndMismatchWaitForTheCommit(t *testing.T) {
	stagedTarget(t, patient, func(t *testing.T, s *stage, m target) {
		a, b := m.plain(0, "a"), m.plain(1, "b")
		m.append(0, a)
		s.Separate(s.first, s.third)
		calls := m.pipeline([]batch.Batch{b}, 1)
		wantUnanswered(t, s.Cluster, calls[0])
		for _, req := range []kmsg.Request{m.request(0), m.request(1, b)} {
			calls = append(calls, s.first.Dial().Start(req))
			wantUnanswered(t, s.Cluster, calls[len(calls)-1])
		}
		s.Heal()
		for _, call := range calls {
			want(t, "the end", m.await([]*sim.Call{call}), 2)
		}
	})
}

func TestAppendsInFlightSurviveFailoversAndPowerCuts(t *testing.T) {
	stagedTarget(t, nil, func(t *testing.T, s *stage, m target) {
		source := m.source(120)
		for round := range 6 {
			calls := m.pipeline(source[:20*(round+1)], m.probe())
			s.RunFor(time.Duration(s.Rand().IntN(12_000)) * time.Microsecond)
			fallen := [][]*sim.Broker{{m.Leader()}, m.Replicas()}[round%2]
			for _, b := range fallen {
				b.PowerCut()
			}
			s.RunFor(3 * time.Second)
			s.StartAll(fallen...)
			if safe, end := m.await(calls), m.probe(); end < safe {
				t.Fatalf("offset %d was called safe, and the log ends at %d", safe, end)
			}
			s.RunUntil("full ISR", m.AllInSync)
		}
		m.catchUp(source)
		m.wantCopies(0, source...)
	})
}

func TestOldLeaderDropsWhatItHoldsInItsSuccessorsGap(t *testing.T) {
	stagedTarget(t, nil, func(t *testing.T, s *stage, m target) {
		a, b := m.plain(0, "a"), m.plain(10, "b")
		m.append(0, a)
		s.cutOff(s.first)
		wantUnanswered(t, s.Cluster, s.first.Dial().Start(m.request(1, m.plain(1, "compacted away since"))))
		s.first.Kill()
		s.RunUntil("new leader", func() bool { return m.Leader() != s.first })
		m.catchUp([]batch.Batch{a, b})
		s.Heal()
		s.first.Start()
		m.wantCopies(0, a, b)
	})
}

func TestNothingIsAppendedBehindAPromotionsProbe(t *testing.T) {
	stagedTarget(t, nil, func(t *testing.T, s *stage, m target) {
		source := m.source(200)
		calls := m.pipeline(source, m.probe())
		m.Topic().Set("mirror.state", "sealed")
		var sealedAt int64
		s.Eventually("the seal", func() (err error) {
			sealedAt, err = m.try(closing(m.request(0)))
			return err
		})
		want(t, "the mirror was told of no more", m.await(calls) <= sealedAt, true)
		m.Topic().Set("mirror.state", "")
		s.RunUntil("the leader to hear of it", func() bool { return m.Leader().Image().Topic("orders").Settings.MirrorState() == "" })
		want(t, "the first local offset", m.Produce(sim.AcksAll, "local"), sealedAt)
	})
}

func TestRewindReopensTransactionsAndIsNotRepeated(t *testing.T) {
	stagedTarget(t, nil, func(t *testing.T, s *stage, m target) {
		kept := []batch.Batch{m.plain(0, "a"), m.inTransaction(1, 7, "undecided")}
		m.append(0, append(kept, m.plain(2, "b", "c"), m.marker(4, 7, true), m.inTransaction(5, 8, "diverged"))...)
		late := m.rewindRequest(m.State().LeaderEpoch, 3)
		m.rewind(3)
		m.awaitEnd(2)
		want(t, "the ends", [2]int64{m.StableEnd(), m.End()}, [2]int64{1, 2})
		want(t, "open transactions", len(m.OpenTransactions()), 1)

		kept = append(kept, m.marker(2, 7, false), m.plain(3, "new"))
		m.append(2, kept[2:]...)
		wantErr(t, "a late copy of the rewind", rewound(s.controller.Ask(late)), kerr.FencedLeaderEpoch)
		for _, b := range m.Replicas() {
			b.PowerCut()
		}
		s.StartAll(m.Replicas()...)
		m.wantCopies(0, kept...)
		m.awaitEnd(4)
		m.wantConsumed(m.CommittedAt(0), 4, "a", "new")
	})
}

func TestRewindHoldsThroughPowerCuts(t *testing.T) {
	stagedTarget(t, nil, func(t *testing.T, s *stage, m target) {
		source := m.source(60)
		for round := range 6 {
			m.catchUp(source)
			kept := source[:50-8*round]
			m.rewind(endOf(kept))
			s.RunFor(time.Duration(s.Rand().IntN(8000)) * time.Microsecond)
			for _, b := range m.Replicas() {
				b.PowerCut()
			}
			s.StartAll(m.Replicas()...)
			want(t, fmt.Sprint("the end in round ", round), m.probe(), endOf(kept))
			m.wantCopies(0, kept...)
			s.RunUntil("full ISR", m.AllInSync)
		}
	})
}

func TestReplicaThatWasDownObeysARewindBeforeItLeads(t *testing.T) {
	stagedTarget(t, nil, func(t *testing.T, s *stage, m target) {
		source := m.source(30)
		m.catchUp(source)
		for _, b := range m.Replicas() {
			b.PowerCut()
		}
		wantLeaderless(t, s.Cluster, m.Partition)
		m.rewind(endOf(source[:10]))
		m.rewind(endOf(source[:20]))
		s.StartAll(m.Replicas()...)
		want(t, "the end", m.probe(), endOf(source[:10]))
		m.wantCopies(0, source[:10]...)
	})
}

// Its log then has no batch by whose epoch to tell that the rewind is behind it.
func TestEmptiedReplicaDoesNotObeyAnOldRewindAgain(t *testing.T) {
	stagedTarget(t, nil, func(t *testing.T, s *stage, m target) {
		m.append(0, m.plain(0, "a"), m.plain(1, "diverged"))
		s.third.Kill()
		m.rewind(1)
		m.awaitEnd(1)
		m.append(1, m.plain(1, "b", "c"))
		_, err := m.DeleteRecords(3)
		wantErr(t, "DeleteRecords", err, nil)
		s.third.Start()
		s.RunUntil("full ISR", m.AllInSync)
		cutAndRestart(s.third)
		s.RunUntil("full ISR", m.AllInSync)
		s.elect(s.third)
		want(t, "the end", m.probe(), 3)

		m.rewind(0) // Below the start.
		m.awaitEnd(0)
		anew := m.plain(0, "anew")
		m.append(0, anew)
		m.wantCopies(0, anew)
	})
}
