package report

import (
	"strings"
	"testing"

	"millrace/bench/results"
)

// madeUpTenants is madeUp for the tenant part.
func madeUpTenants() *results.Run {
	run := madeUp()
	run.Part, run.Samples = results.TenantPart, nil
	for c, worse := range map[results.Contender]float64{results.Millrace: 1, results.KafkaDefault: 2} {
		for _, v := range []results.Variant{results.Stock, results.Deaf, results.Reconnecting} {
			add(run, key{results.Quota, v, c}, results.Metrics{
				results.WindowSeconds: 30, results.FloodBytesPerSecond: 10.2e6 * worse, results.FetchedBytesPerSecond: 9.9e6 * worse,
			})
		}
		for _, v := range []results.Variant{results.Obedient, results.Deaf, results.Reconnecting} {
			add(run, key{results.Neighbour, v, c}, results.Metrics{
				results.Offered: 2000, results.RecordsPerSecond: 2000, results.FloodBytesPerSecond: 10e6 / worse / worse,
				results.AloneAckP99: 1000, results.AckP99: 1500 * worse, results.AckP99Ratio: 1.5 * worse,
			})
		}
		for _, v := range []results.Variant{results.SmallWrites, results.BulkWrites, results.Reads} {
			add(run, key{results.TLS, results.InPlaintext(v), c}, results.Metrics{results.MovedBytesPerSecond: 500e6})
			add(run, key{results.TLS, results.Encrypted(v), c}, results.Metrics{results.MovedBytesPerSecond: 400e6 / worse})
		}
	}
	return run
}

func TestTenantsRewriteOnlyTheirOwnSections(t *testing.T) {
	s := newSite(t, "")
	others := s.write(t, madeUpTransactions())
	added, kept := strings.CutPrefix(s.write(t, madeUpTenants()), others)
	if !kept {
		t.Errorf("it changed the others' sections:\n%s", added)
	}
	wantText(t, added, "Of 13 targets: 13 met", "10.2 MB/s over 30.0 s; Kafka default 20.4 MB/s",
		"1.50× (1.50 ms beside it, 1.00 alone); Kafka default 3.00× (3.00 ms beside it, 1.00 alone), but the flood wrote only 2.50 MB/s",
		"2.00× (400 against 200 MB/s); 80.0% of plaintext, Kafka default 40.0%",
		tenantMethods[results.Quota], tenantMethods[results.Neighbour], tenantMethods[results.TLS])
}

func TestTenantTargetsHaveTheirThresholds(t *testing.T) {
	stock, deaf := millrace(results.Quota, results.Stock), millrace(results.Neighbour, results.Deaf)
	for _, c := range []struct {
		name          string
		key           key
		metric        results.Metric
		meets, misses float64
	}{
		{"stock clients: writes", stock, results.FloodBytesPerSecond, 11e6, 11.01e6},
		{"stock clients: writes", stock, results.FloodBytesPerSecond, 9e6, 8.99e6},
		{"stock clients: reads", stock, results.FetchedBytesPerSecond, 11e6, 11.01e6},
		{"ignores it: p99", deaf, results.AckP99Ratio, 2, 2.01},
		{"ignores it: p99", deaf, results.FloodBytesPerSecond, 5e6, 4.9e6},
		{"ignores it: p99", deaf, results.RecordsPerSecond, 2000, 1900},
	} {
		run := madeUpTenants()
		set(run, c.key, c.metric, c.meets)
		wantVerdict(t, run, c.name, met)
		set(run, c.key, c.metric, c.misses)
		wantVerdict(t, run, c.name, missed)
		failFirstRound(run, c.key, "refused")
		wantVerdict(t, run, c.name, notMeasured)
	}
}

func TestOneTenantSampleMakesAReport(t *testing.T) {
	for _, sample := range madeUpTenants().Samples {
		if sample.Round == 1 {
			run := &results.Run{Part: results.TenantPart, Samples: []results.Sample{sample}}
			if text := targetsMarkdown(run); strings.Contains(text, "NaN") || strings.Contains(text, "Inf") {
				t.Errorf("%v gives:\n%s", keyOf(sample), text)
			}
		}
	}
}
