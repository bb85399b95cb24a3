package differential

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/ci/node"
)

// secondProtocolSince is the versions from which a request speaks KIP-890's protocol.
var secondProtocolSince = map[kmsg.Key]int16{kmsg.Produce: 12, kmsg.TxnOffsetCommit: 5, kmsg.EndTxn: 5}

// A claim is which producer a request says that it comes from.
type claim struct {
	id         string
	producerID int64
	epoch      int16
}

// A transactor is a transactional producer that mostly behaves.
type transactor struct {
	*transactions
	claim
	second  bool // It speaks the second protocol version.
	exact   bool // It never distorts its claim.
	former  claim
	next    map[partition]int32 // Sequences, in this epoch.
	added   []partition         // By AddPartitionsToTxn, in this transaction.
	spanned []partition         // All that are in this transaction.
	offsets bool                // It has sent AddOffsetsToTxn in this transaction.
	sent    []kmsg.Request
	shown   kmsg.DescribeTransactionsResponseTransactionState
}

func newTransactor(x *transactions, name string, second bool) *transactor {
	p := &transactor{transactions: x, claim: claim{x.prefix + name, strangeProducer, 0}, second: second, next: map[partition]int32{}}
	p.former = p.claim
	x.transactionalIDs = append(x.transactionalIDs, p.id)
	pick(x.sequence, p.addPartitions, p.addOffsets, p.produce, p.commitOffsets, p.abort, p.raiseEpoch)()
	p.restart()
	p.observe()
	return p
}

// step sends a request, two times in three the one that is due, and compares the transaction.
func (p *transactor) step(work func(*transactor)) {
	p.writeToRecreated()
	switch {
	case p.oneIn(3):
		pick(p.sequence, p.restart, p.raiseEpoch, p.initBadly, p.addPartitions, p.addOffsets, p.produce, p.produceOddly, p.produceForTwo,
			p.commitOffsets, p.commit, p.abort, p.repeat, p.repeat, p.repeat, p.switchProtocol)()
	case p.epoch != p.shown.ProducerEpoch:
		p.restart()
	case p.shown.State == "Ongoing" && p.oneIn(4):
		pick(p.sequence, p.commit, p.abort)()
	default:
		work(p)
	}
	p.observe()
}

func (p *transactor) observe() {
	req := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.id}}
	p.shown = p.askAsSuperuser(req).(*kmsg.DescribeTransactionsResponse).TransactionStates[0]
	if p.shown.State != "Ongoing" {
		p.added, p.spanned, p.offsets = nil, nil, false
	}
	for _, shown := range p.shown.Topics {
		for _, index := range shown.Partitions {
			if t, own := p.topics[shown.Topic]; own && !slices.ContainsFunc(p.spanned, partition{t, index}.is) {
				p.spanned = append(p.spanned, partition{t, index})
			}
		}
	}
}

// described is the claim that the coordinator expects.
func (p *transactor) described() claim { return claim{p.id, p.shown.ProducerID, p.shown.ProducerEpoch} }

func (p *transactor) switchProtocol() { p.second = !p.second }

// spoken deals a version of the producer's protocol.
func (p *transactor) spoken(key kmsg.Key) int16 {
	for {
		if v := p.version(key); v >= secondProtocolSince[key] == p.second && (key != kmsg.Produce || v >= firstProduce) {
			return v
		}
	}
}

// distorted is now and then stale, from the future, or another's.
func (p *transactor) distorted() claim {
	c := p.claim
	if p.exact {
		return c
	}
	switch p.IntN(36) {
	case 0:
		c.epoch--
	case 1:
		c.epoch++
	case 2:
		c = p.former
	case 3:
		c.epoch = pick[int16](p.sequence, -1, math.MaxInt16)
	case 4:
		c.producerID = mostly(p.sequence, pick(p.sequence, strangeProducer, pick(p.sequence, append(p.producers, p)...).producerID), -1)
	case 5:
		c.id = pick(p.sequence, "", p.prefix+"missing")
	}
	return c
}

func (p *transactor) adopt(producerID int64, epoch int16) {
	if producerID != p.producerID || epoch != p.epoch {
		p.former, p.producerID, p.epoch = p.claim, producerID, epoch
		clear(p.next)
	}
}

// send returns Kafka's answer once both brokers have completed what req has ended.
func (p *transactor) send(req kmsg.Request) (resp kmsg.Response) {
	p.sent = append(p.sent, req)
	switch req := req.(type) {
	case *kmsg.InitProducerIDRequest:
		if p.disturbsSuccessor(req) {
			return nil // The brokers would part, so this is left to the sequence's end.
		}
		return p.askForEpoch(req)
	case *kmsg.ProduceRequest:
		return p.askToAppend(req)
	case *kmsg.TxnOffsetCommitRequest:
		p.noteClaim(req.TransactionalID, req.ProducerID)
	case *kmsg.EndTxnRequest:
		defer p.awaitCompletion(req.TransactionalID)
	}
	return p.ask(req)
}

func (p *transactor) noteClaim(id string, producerID int64) {
	if id != p.id || producerID != p.producerID {
		p.note(wrongProducer)
	}
}

func (p *transactor) disturbsSuccessor(req *kmsg.InitProducerIDRequest) bool {
	req = onTheWire(req).(*kmsg.InitProducerIDRequest)
	return p.shown.State == "Ongoing" && req.ProducerID == p.shown.ProducerID && req.ProducerEpoch != p.shown.ProducerEpoch
}

// initAsZombie names a wrong epoch while a transaction is open.
func (p *transactor) initAsZombie() {
	p.exact = true
	p.restart()
	p.restart()
	p.addOffsets()
	p.noting(zombie, func() {
		p.askForEpoch(&kmsg.InitProducerIDRequest{
			Version: pick[int16](p.sequence, 3, 4, 5), TransactionalID: &p.id, TransactionTimeoutMillis: longMillis,
			ProducerID: p.producerID, ProducerEpoch: p.epoch + pick[int16](p.sequence, -1, 1),
		})
		p.observe()
	})
}

// repeat sends the last request again, or delivers an earlier one late.
func (p *transactor) repeat() {
	p.send(p.sent[max(0, len(p.sent)-1-pick(p.sequence, 0, 0, 0, 1, 2, p.IntN(10)))])
}

func (p *transactor) restart() { p.initAs(claim{p.id, -1, -1}, longMillis) }

// raiseEpoch is how a producer recovers from an error without fencing a successor (KIP-360).
func (p *transactor) raiseEpoch() {
	c := pick(p.sequence, p.claim, p.claim, p.former, p.distorted())
	p.initAs(claim{p.id, c.producerID, c.epoch}, pick[int32](p.sequence, longMillis, longestTransaction))
}

func (p *transactor) initBadly() {
	p.initAs(claim{mostly(p.sequence, p.id, ""), -1, mostly[int16](p.sequence, -1, 0)}, pick[int32](p.sequence, 0, -1, longestTransaction+1, math.MaxInt32))
}

func (p *transactor) initAs(c claim, timeoutMillis int32) {
	resp := p.send(&kmsg.InitProducerIDRequest{
		Version: p.version(kmsg.InitProducerID), TransactionalID: &c.id, TransactionTimeoutMillis: timeoutMillis, ProducerID: c.producerID, ProducerEpoch: c.epoch,
	})
	if resp, ok := resp.(*kmsg.InitProducerIDResponse); ok && resp.ErrorCode == 0 {
		p.adopt(resp.ProducerID, resp.ProducerEpoch)
	}
}

// timeOut opens a transaction that is overdue at once, and waits for its abort.
func (p *transactor) timeOut() {
	p.initAs(claim{p.id, -1, -1}, 1)
	p.ask(&kmsg.AddPartitionsToTxnRequest{
		TransactionalID: p.id, ProducerID: p.producerID, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.prefix + "plain", Partitions: []int32{0}}},
	})
	for _, d := range p.sides() {
		node.Await(d.broker.t, d.broker.name+" to abort an overdue transaction", func() bool { return d.broker.transaction(p.id).State == "CompleteAbort" })
	}
	p.observe()
}

func (p *transactor) commit() { p.end(true) }
func (p *transactor) abort()  { p.end(false) }

func (p *transactor) end(commit bool) { p.endAs(p.distorted(), commit) }

// finish is sure to leave no transaction open.
func (p *transactor) finish() {
	p.endAs(p.described(), p.oneIn(2))
	p.observe()
}

func (p *transactor) endAs(c claim, commit bool) {
	resp := p.send(&kmsg.EndTxnRequest{Version: p.spoken(kmsg.EndTxn), TransactionalID: c.id, ProducerID: c.producerID, ProducerEpoch: c.epoch, Commit: commit})
	if resp, ok := resp.(*kmsg.EndTxnResponse); ok && resp.ErrorCode == 0 && p.second {
		p.adopt(resp.ProducerID, resp.ProducerEpoch)
	}
}

// awaitCompletion returns once neither broker has markers to write for a transactional id.
func (s *sequence) awaitCompletion(id string) {
	for _, d := range s.sides() {
		d.broker.awaitCompletion(id)
	}
}

// askForEpoch compares the answers that a client ends with, and Millrace's also with Kafka's first.
func (s *sequence) askForEpoch(req *kmsg.InitProducerIDRequest) kmsg.Response {
	e := s.begin(req)
	first, kafka := s.kafka.insist(req)
	_, millrace := s.millrace.insist(req)
	answer := s.millrace.tree(millrace)
	if first != kafka {
		s.compare(event{req: e.req, traits: []trait{firstAttempt}}, s.kafka.tree(first), answer)
	}
	s.compare(e, s.kafka.tree(kafka), answer)
	return kafka.resp
}

// insist asks once more if it is told that the transaction which it has fenced is still being aborted.
func (d *side) insist(req *kmsg.InitProducerIDRequest) (first, last outcome) {
	first = d.roundTrip(harnessClient, req)
	d.broker.awaitCompletion(*req.TransactionalID)
	if resp, ok := first.resp.(*kmsg.InitProducerIDResponse); ok && resp.ErrorCode == kerr.ConcurrentTransactions.Code {
		return first, d.roundTrip(harnessClient, req)
	}
	return first, first
}
