package report

import (
	"fmt"

	"millrace/bench/results"
)

// tenantMethods head the scenarios' tables.
var tenantMethods = map[results.Scenario]string{
	results.Quota: `A new tenant may write 10 MB/s and read 10 MB/s. Four connections write all they can to 8 partitions, and four more read a backlog.
Millrace has two shards. ` + "`stock` is franz-go, `deaf` ignores the throttle and never waits for an answer, and `reconnecting`" + ` logs in anew for each request.
The window opens before the first client connects, so it includes the first burst: Millrace saves up one second of unused quota, and Kafka about ten.

`,
	results.Neighbour: `A quiet tenant writes 2,000 records/s of 500 bytes without a pause. Another floods past its 10 MB/s quota for 12 s, from four
connections with 512 kB requests. ` + "`obedient` waits out each throttle, `deaf` ignores it, and `reconnecting`" + ` logs in anew for each request.
The ratio is the p99 of all records in those 12 s, the flood's login and first burst included, over that of the 6 s before and the 6 s after.

`,
	results.TLS: "A `-tls` row has TLS 1.3 with AES-128-GCM, a SCRAM login and a prefixed ACL. A `-plain` row is the same load from a superuser, in plaintext, on the same process.\n" +
		"`small` is 1 KiB batches from 100 connections, `bulk` is 1 MB batches from 4, and `read` is 4 readers of a cached topic.\n" +
		"The load generator does the other half of the cryptography on the same cores, so compare the brokers' CPU too. Only Millrace syncs its writes.\n\n",
}

const tenantIntro = "One node of each broker, with TLS, logins and ACLs. These sections come from `make bench-tenants`, which saves its samples in `docs/bench/tenants.json`.\n\n"

// tenantSections are all that a run of the tenant part rewrites.
func tenantSections(run *results.Run) []section {
	targets := section{"tenant-targets", "Tenants", tenantIntro + targetsMarkdown(run) + "\n" + setupLine(run)}
	return append([]section{targets}, scenarioSections(run, tenantMethods)...)
}

func (j judge) tenants() []target {
	var targets []target
	quota := "A quota of " + megabyteRate.format(results.QuotaRate) + ", "
	for _, c := range []struct {
		variant results.Variant
		name    string
	}{{results.Stock, "stock clients"}, {results.Deaf, "throttle ignored"}, {results.Reconnecting, "reconnecting for each request"}} {
		targets = append(targets,
			target{quota + c.name, "writes within 10%", j.quota(c.variant, results.FloodBytesPerSecond)},
			target{quota + c.name, "reads within 10%", j.quota(c.variant, results.FetchedBytesPerSecond)})
	}
	const tls = "With TLS, a login and ACLs"
	return append(targets,
		target{"Beside a flood that obeys the throttle", "p99 at most doubles", j.neighbour(results.Obedient)},
		target{"Beside a flood that ignores it", "p99 at most doubles", j.neighbour(results.Deaf)},
		target{"Beside a flood that reconnects", "p99 at most doubles", j.neighbour(results.Reconnecting)},
		target{tls, "small batches reported beside Kafka default's", j.tls(results.SmallWrites)},
		target{tls, "bulk writes reported beside Kafka default's", j.tls(results.BulkWrites)},
		target{tls, "reads reported beside Kafka default's", j.tls(results.Reads)})
}

func (j judge) quota(v results.Variant, m results.Metric) outcome {
	k := millrace(results.Quota, v)
	rate, b := k.figure(j.run, m), atMost(1.1*results.QuotaRate)
	if rate.median < results.QuotaRate {
		b = atLeast(0.9 * results.QuotaRate)
	}
	text := fmt.Sprintf("%s over %s", rate.unit.formatNear(rate.median, b.limit), seconds.format(k.figure(j.run, results.WindowSeconds).median))
	if kafka := k.by(results.KafkaDefault).figure(j.run, m); kafka.usable() {
		text += "; Kafka default " + kafka.unit.format(kafka.median)
	}
	return j.decide(outcome{text, verdictOf(b.holds(rate.median))}, rate)
}

func (j judge) neighbour(v results.Variant) outcome {
	k := millrace(results.Neighbour, v)
	o := j.onSchedule(k, j.disturbance(k))
	if kafka := j.disturbance(k.by(results.KafkaDefault)); o.verdict != notMeasured && kafka.verdict != notMeasured {
		o.measured += "; Kafka default " + kafka.measured
	}
	return o
}

// disturbance judges the median of the rounds' own ratios, since a round's two latencies share its noise.
func (j judge) disturbance(k key) outcome {
	const limit = 2
	ratio, flood := k.figure(j.run, results.AckP99Ratio), k.figure(j.run, results.FloodBytesPerSecond)
	o := outcome{
		fmt.Sprintf("%s (%s beside it, %s alone)", times.formatNear(ratio.median, limit),
			millis.format(k.figure(j.run, results.AckP99).median), millis.number(k.figure(j.run, results.AloneAckP99).median)),
		verdictOf(ratio.median <= limit),
	}
	// A flood that is starved disturbs nobody, and proves nothing.
	if flood.median < results.QuotaRate/2 {
		o = outcome{o.measured + ", but the flood wrote only " + flood.unit.format(flood.median), missed}
	}
	return j.decide(o, ratio, flood)
}

// tls asks only that the figures stand beside Kafka's, and adds how much of its plaintext throughput each keeps.
func (j judge) tls(load results.Variant) outcome {
	k := millrace(results.TLS, results.Encrypted(load))
	o := j.versus(k, results.KafkaDefault, results.MovedBytesPerSecond, atLeast(0))
	kept := func(c results.Contender) (string, bool) {
		secure := k.by(c).figure(j.run, results.MovedBytesPerSecond)
		plain := key{results.TLS, results.InPlaintext(load), c}.figure(j.run, results.MovedBytesPerSecond)
		if !secure.usable() || !plain.usable() || plain.median <= 0 {
			return "", false
		}
		return percent.format(secure.median / plain.median), true
	}
	ours, hasOurs := kept(results.Millrace)
	theirs, hasTheirs := kept(results.KafkaDefault)
	if hasOurs && hasTheirs {
		o.measured += fmt.Sprintf("; %s of plaintext, Kafka default %s", ours, theirs)
	}
	return j.noteColdKafka(k, o)
}
