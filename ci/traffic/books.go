package traffic

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/history"
	"millrace/ci/node"
)

// A bank's topics. Every transfer writes to both ledgers.
const (
	Orders  = "bank-orders"
	Debits  = "bank-debits"
	Credits = "bank-credits"
)

// BankGroup is the group whose offsets say which Orders are done.
const BankGroup = "tellers"

const (
	ledgerPartitions = 3
	// closingEntry ends each partition of a ledger, outside any transaction.
	closingEntry = "closed"
	// postingFormat is teller, transaction, queue, order, account and amount.
	postingFormat = "%d %d %d %d %d %d"
)

// Books are a bank's topics, what its tellers say that they did, and what its auditors read.
// A test opens them, runs transactions, and closes them.
type Books struct {
	t        *testing.T
	cluster  *node.Cluster
	auditing crew

	mu      sync.Mutex // Guards the fields below.
	history history.Bank
	// unclosed counts the closing entries that auditors have yet to read.
	unclosed int
	fault    error
}

// OpenBooks creates the topics, and starts an auditor of the leaders and one in the last member's rack.
func OpenBooks(t *testing.T, c *node.Cluster, queues int) *Books {
	t.Helper()
	b := &Books{t: t, cluster: c, history: history.Bank{Transactions: map[history.TransactionID]*history.Transaction{}}}
	c.Members[0].CreateTopic(b.named(Orders), queues)
	c.Members[0].CreateTopic(b.named(Debits), ledgerPartitions, "segment.bytes=1048576")
	// No key repeats, so compaction may drop only what was aborted.
	c.Members[0].CreateTopic(b.named(Credits), ledgerPartitions, "cleanup.policy=compact", "segment.ms=2000",
		"min.cleanable.dirty.ratio=0.05", "delete.retention.ms=5000")
	b.auditing.begin(t)
	b.addAuditor("the auditor", "")
	b.addAuditor("the rack's auditor", c.Members[len(c.Members)-1].Rack())
	return b
}

func (b *Books) named(name string) string { return b.cluster.Prefix + name }

func (b *Books) ledgers() []string { return []string{b.named(Debits), b.named(Credits)} }

// Intend notes a posting before it is sent, and returns its record.
func (b *Books) Intend(p history.Posting) *kgo.Record {
	b.mu.Lock()
	defer b.mu.Unlock()
	tx := b.history.Transactions[p.Transaction]
	if tx == nil {
		tx = new(history.Transaction)
		b.history.Transactions[p.Transaction] = tx
	}
	tx.Postings = append(tx.Postings, p)

	text := fmt.Appendf(nil, postingFormat, p.Transaction.Teller, p.Transaction.Number, p.Order.Queue, p.Order.Offset, p.Account, p.Amount)
	record := &kgo.Record{Topic: b.named(Credits), Partition: p.Account % ledgerPartitions, Key: text, Value: text}
	if p.Amount < 0 {
		record.Topic = b.named(Debits)
	}
	return record
}

func parsePosting(text string) (p history.Posting, err error) {
	if _, err := fmt.Sscanf(text, postingFormat, &p.Transaction.Teller, &p.Transaction.Number, &p.Order.Queue, &p.Order.Offset, &p.Account, &p.Amount); err != nil {
		return p, fmt.Errorf("%.60q is no posting: %w", text, err)
	}
	return p, nil
}

// Conclude notes what a teller knows of a transaction with postings.
func (b *Books) Conclude(id history.TransactionID, outcome history.Outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.history.Transactions[id].Outcome = outcome
}

func (b *Books) fail(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.fault == nil {
		b.fault = err
	}
}

// await calls pending under the lock. It fails the test as soon as a client has seen a fault.
func (b *Books) await(what string, pending func() error) {
	b.t.Helper()
	b.cluster.Eventually(what, func(context.Context) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		node.Check(b.t, b.fault)
		return pending()
	})
}

func (b *Books) addAuditor(name, rack string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	index := len(b.history.Auditors)
	b.history.Auditors = append(b.history.Auditors, history.Auditor{Name: name})
	b.unclosed += len(b.ledgers()) * ledgerPartitions
	b.auditing.run(func(ctx context.Context) {
		// Small fetches end inside transactions, and each needs its own list of the aborted.
		client := b.cluster.Client(kgo.ConsumeTopics(b.ledgers()...), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.Rack(rack),
			kgo.FetchMaxPartitionBytes(4<<10), kgo.FetchMaxWait(promptly), kgo.MetadataMinAge(promptly))
		defer client.Close()
		for ctx.Err() == nil {
			b.fail(b.note(index, client.PollFetches(ctx)))
		}
	})
}

func (b *Books) note(auditor int, fetches kgo.Fetches) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := &b.history.Auditors[auditor]
	for record := range fetches.RecordsAll() {
		if string(record.Value) == closingEntry {
			b.unclosed--
			continue
		}
		p, err := parsePosting(string(record.Value))
		if err != nil {
			return err
		}
		a.Reads = append(a.Reads, p)
	}
	return dataLoss(fetches)
}

// Close takes a healed cluster whose tellers have stopped. It has an auditor read each node's
// replicas from the start, and fails the test unless every transaction ends and the history
// is sound. minCommits is what each teller must have had acknowledged.
func (b *Books) Close(minCommits map[int32]int) {
	b.t.Helper()
	b.cluster.AwaitSettled()
	client := b.cluster.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	b.cluster.Eventually("every transaction to end", b.Unfinished)
	b.cluster.Eventually("the tellers' offsets", func(ctx context.Context) (err error) {
		b.history.Offsets, err = b.stableOffsets(ctx, client)
		return err
	})

	var entries []*kgo.Record
	for _, topic := range b.ledgers() {
		for index := range int32(ledgerPartitions) {
			entries = append(entries, &kgo.Record{Topic: topic, Partition: index, Key: []byte(closingEntry), Value: []byte(closingEntry)})
		}
	}
	node.Check(b.t, client.ProduceSync(node.Context(b.t), entries...).FirstErr())
	for _, m := range b.cluster.Members {
		b.addAuditor(fmt.Sprint("the last auditor of node ", m.ID), m.Rack())
	}
	b.await("the auditors to reach the end", func() error {
		if b.unclosed != 0 {
			return fmt.Errorf("%d closing entries are unread", b.unclosed)
		}
		return nil
	})
	b.auditing.stop()

	b.history.MinCommits = minCommits
	if err := b.history.Check(); err != nil {
		b.t.Error(err)
	}
}
