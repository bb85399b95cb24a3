package report

import (
	"strings"
	"testing"

	"millrace/bench/results"
)

// madeUpTransactions is madeUp for the transaction part.
func madeUpTransactions() *results.Run {
	run := madeUp()
	run.Part, run.Samples = results.TransactionPart, nil
	for _, v := range []results.Variant{results.OneProducer, results.OneProducerV1, results.ManyProducers} {
		for c, took := range map[results.Contender]float64{results.Millrace: 1000, results.KafkaDefault: 20_000, results.KafkaEager: 4000} {
			add(run, key{results.Transactions, v, c}, results.Metrics{
				results.TransactionsPerSecond: 1e6 / took, results.TransactionP50: took, results.TransactionP99: took,
				results.CommitP50: took, results.CommitP99: took, results.VisibleP50: took, results.VisibleP99: took,
			})
		}
		set(run, millrace(results.Transactions, v), results.FewestInSync, replicas)
	}
	return run
}

func TestTransactionsRewriteOnlyTheirOwnSections(t *testing.T) {
	s := newSite(t, "")
	others := s.write(t, madeUpCluster())
	added, kept := strings.CutPrefix(s.write(t, madeUpTransactions()), others)
	if !kept {
		t.Errorf("it changed the others' sections:\n%s", added)
	}
	wantText(t, added, "Of 14 targets: 14 met", "| one-v1 | Kafka, 1 ms back-off | 250 (240–260) |")
}

func TestSlowerOrUnreplicatedTransactionsMissTheirTargets(t *testing.T) {
	one, many := millrace(results.Transactions, results.OneProducer), millrace(results.Transactions, results.ManyProducers)
	run := madeUpTransactions()
	set(run, one, results.CommitP50, 20_001)
	wantVerdict(t, run, "One producer: Commit p50", missed)
	wantVerdict(t, run, "One producer: Whole p50", met)
	set(run, many, results.TransactionsPerSecond, 49)
	wantVerdict(t, run, "64 producers: Rate", missed)
	set(run, one, results.FewestInSync, 2)
	wantVerdict(t, run, "One producer: Whole p50", missed)
}
