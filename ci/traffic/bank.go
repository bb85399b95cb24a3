package traffic

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/history"
	"millrace/ci/node"
)

const (
	queues   = 6
	accounts = 100
	// orderInterval is the time between orders, to all queues together.
	orderInterval = 20 * time.Millisecond
	// orderFormat is the paying account, the paid one and the amount.
	orderFormat = "%d %d %d"
	// promptly stands for franz-go's waits of 5 seconds, which are longer than most faults.
	promptly = 500 * time.Millisecond
)

// A Bank is tellers in one consumer group who carry out orders exactly once. Each transaction
// writes the debits and credits of a few orders, and commits the offsets past them.
// Its test calls StartBank, does something to the cluster, heals it, and calls Finish.
type Bank struct {
	books   *Books
	tellers []*teller
	working crew
}

// StartBank has franz-go in both versions of the transaction protocol, and Java if it is
// among the clients. It does not wait for them.
func StartBank(t *testing.T, c *node.Cluster, clients []Client) *Bank {
	t.Helper()
	b := &Bank{books: OpenBooks(t, c, queues)}
	b.working.begin(t)
	b.working.run(b.placeOrders)
	b.working.run(b.addTeller("franz-go, version 1").franz(node.TransactionsV1()))
	b.working.run(b.addTeller("franz-go, version 2").franz())
	if slices.Contains(clients, Java) {
		b.working.run(b.addTeller("java").java())
	}
	return b
}

func (b *Bank) addTeller(name string) *teller {
	t := &teller{Books: b.books, id: int32(len(b.tellers)), name: name, errors: map[string]int{}}
	b.tellers = append(b.tellers, t)
	return t
}

// placeOrders need not know which of them are stored: an order is named by its offset.
func (b *Bank) placeOrders(ctx context.Context) {
	client := b.books.cluster.Client(kgo.DefaultProduceTopic(b.books.named(Orders)), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()),
		kgo.MaxBufferedRecords(window), kgo.MetadataMinAge(promptly))
	defer client.Close()
	for pause(ctx, orderInterval) {
		client.Produce(ctx, kgo.StringRecord(fmt.Sprintf(orderFormat, rand.N(accounts), rand.N(accounts), 1+rand.N(1000))), nil)
	}
}

// TransactionalID is the one that a teller has now. Any number names a teller.
func (b *Bank) TransactionalID(teller int) string {
	return b.tellers[teller%len(b.tellers)].transactionalID()
}

// AwaitProgress waits until every teller has had another commit acknowledged.
func (b *Bank) AwaitProgress() {
	b.books.t.Helper()
	var before []int64
	for _, t := range b.tellers {
		before = append(before, t.commits.Load())
	}
	b.books.await("the tellers to go on", func() error {
		for i, t := range b.tellers {
			if t.commits.Load() == before[i] {
				return fmt.Errorf("%s commits nothing, and has had these errors: %s", t.name, t.errorCounts())
			}
		}
		return nil
	})
}

// Finish stops the tellers of a healed cluster, and closes the books. Each teller must have
// had minCommits transactions acknowledged. It returns a summary.
func (b *Bank) Finish(minCommits int) string {
	b.books.t.Helper()
	b.AwaitProgress()
	b.working.stop()
	least := map[int32]int{}
	for _, t := range b.tellers {
		least[t.id] = minCommits
	}
	b.books.Close(least)

	var text strings.Builder
	h := &b.books.history
	for _, t := range b.tellers {
		fmt.Fprintf(&text, "transactions of %s: %d committed, %d aborted, %d in doubt; errors: %s\n", t.name,
			h.Count(t.id, history.Committed), h.Count(t.id, history.Aborted), h.Count(t.id, history.InDoubt), t.errorCounts())
	}
	fmt.Fprintf(&text, "postings read: %d by each of %d auditors", len(h.Auditors[0].Reads), len(h.Auditors))
	return text.String()
}

// errorCounts needs the lock while the teller works.
func (t *teller) errorCounts() string {
	if len(t.errors) == 0 {
		return "none"
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(t.errors)) {
		counts = append(counts, fmt.Sprint(t.errors[kind], " ", kind))
	}
	return strings.Join(counts, ", ")
}
