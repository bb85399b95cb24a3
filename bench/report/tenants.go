package report

import (
	"fmt"
	"slices"

	"millrace/bench/results"
)

// tenantSections are all that a run of the tenant part rewrites.
func tenantSections(run *results.Run) []section {
	targets := section{"tenant-targets", "Tenants", targetsMarkdown(run) + "\n" + setupLine(run)}
	return append([]section{targets}, scenarioSections(run, nil)...)
}

func (j judge) tenants() []target {
	quota, neighbour := "A quota of "+megabyteRate.format(results.QuotaRate), "Beside a flood"
	return slices.Concat([]target{
		{quota, "producers get it, within 10%", j.quota(results.Produce)},
		{quota, "so do consumers", j.quota(results.Fetch)},
		{quota, "and producers that ignore the throttle", j.quota(results.Deaf)},
		{quota, "and those that reconnect for each request", j.quota(results.Reconnecting)},
		{neighbour, "from stock clients, p99 at most doubles", j.neighbour(results.Stock)},
		{neighbour, "from clients that ignore the throttle, too", j.neighbour(results.Deaf)},
	}, j.tls(results.SmallWrites, "small batches"), j.tls(results.BulkWrites, "bulk writes"), j.tls(results.Reads, "reads"))
}

func (j judge) quota(v results.Variant) outcome {
	k := millrace(results.Quota, v)
	rate, b := k.figure(j.run, results.FloodBytesPerSecond), atMost(1.1*results.QuotaRate)
	if rate.median < results.QuotaRate {
		b = atLeast(0.9 * results.QuotaRate)
	}
	text := fmt.Sprintf("%s over %s", rate.unit.formatNear(rate.median, b.limit), seconds.format(k.figure(j.run, results.WindowSeconds).median))
	if kafka := k.by(results.KafkaDefault).figure(j.run, results.FloodBytesPerSecond); kafka.usable() {
		text += "; Kafka default " + kafka.unit.format(kafka.median)
	}
	return j.decide(outcome{text, verdictOf(b.holds(rate.median))}, rate)
}

func (j judge) neighbour(v results.Variant) outcome {
	k := millrace(results.Neighbour, v)
	o := j.doubling(k)
	// A flood that is starved disturbs nobody, and proves nothing.
	if got := k.figure(j.run, results.FloodBytesPerSecond); o.verdict == met && got.median < results.QuotaRate/2 {
		o = outcome{o.measured + ", but the flood got under half its quota", missed}
	}
	o = j.onSchedule(k, o)
	if kafka := j.doubling(k.by(results.KafkaDefault)); o.verdict != notMeasured && kafka.verdict != notMeasured {
		o.measured += "; Kafka default " + kafka.measured
	}
	return o
}

// tls asks only that the figures stand beside Kafka's.
func (j judge) tls(load results.Variant, name string) []target {
	k := millrace(results.TLS, results.Encrypted(load))
	o := j.versus(k, results.KafkaDefault, results.MovedBytesPerSecond, atLeast(0))
	return []target{{"With TLS, a login and ACLs", name + " reported beside Kafka default's", j.noteColdKafka(k, o)}}
}
