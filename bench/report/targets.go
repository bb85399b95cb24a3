package report

import (
	"fmt"
	"slices"

	"millrace/bench/results"
)

// Where a target has words for its threshold, these are the numbers used.
const (
	recoveryLimit = 10   // Seconds, for "back within seconds".
	idleLimit     = 0.01 // Cores, for "near zero".
)

// A target is one line of the table of targets.
type target struct {
	scenario, text string
	outcome
}

func millrace(s results.Scenario, v results.Variant) key { return key{s, v, results.Millrace} }

func (j judge) targets() []target {
	switch j.run.Part {
	case results.GroupPart:
		return append(slices.Concat(j.groups(results.Classic), j.groups(results.Consumer), j.compaction()), j.unbeaten())
	case results.ClusterPart:
		return append(j.cluster(), j.unbeaten())
	case results.TransactionPart:
		return append(j.transactions(), j.unbeaten())
	case results.TenantPart:
		return append(j.tenants(), j.unbeaten())
	case results.MirrorPart:
		return j.mirror()
	case results.StreamsPart:
		return j.streams()
	}
	return slices.Concat(
		j.million(results.Lean), j.million(results.Franz), j.smallBatches(100), j.smallBatches(1000),
		j.bulk(), j.single(), j.fanOut(), j.coldReader(), j.stored(), j.burst(), j.cost(), j.wide(), j.codecs(), []target{j.unbeaten()},
	)
}

func (j judge) limit(m results.Metric) figure {
	return key{results.Limits, results.Only, results.Host}.figure(j.run, m)
}

func (j judge) million(driver results.Variant) []target {
	k, name := millrace(results.Million, driver), "1,000,000 records/s, "+variantName(driver)+" driver"
	p50, p99 := k.figure(j.run, results.EndToEndP50), k.figure(j.run, results.EndToEndP99)
	return []target{
		{name, "end-to-end p50 under 1 ms", j.onSchedule(k, j.median(p50, under(1000)))},
		{name, "end-to-end p99 under 2 ms", j.onSchedule(k, j.median(p99, under(2000)))},
		{name, "p99 at most a quarter of Kafka default's", j.onSchedule(k, j.versus(k, results.KafkaDefault, results.EndToEndP99, atMost(0.25)))},
	}
}

func (j judge) smallBatches(partitions int) []target {
	k := millrace(results.SmallBatches, results.Count(partitions))
	name := "1 kB batches, " + variantName(k.variant) + " partitions"
	targets := []target{
		{name, "2× Kafka default", j.versus(k, results.KafkaDefault, results.RecordsPerSecond, atLeast(2))},
		{name, "10× Kafka fsync", j.versus(k, results.KafkaFsync, results.RecordsPerSecond, atLeast(10))},
	}
	if partitions == 100 {
		targets = append(targets, target{name, "over 1,000,000 records/s", j.median(k.figure(j.run, results.RecordsPerSecond), over(1e6))})
	}
	return targets
}

func (j judge) bulk() []target {
	k, name := millrace(results.Bulk, results.Only), "Bulk"
	rate, disk := k.figure(j.run, results.BytesPerSecond), j.limit(results.DiskBytesPerSecond)
	disk.median = disk.high // Noise only ever makes a disk look slower than it is.
	versus := j.versus(k, results.KafkaDefault, results.BytesPerSecond, atLeast(1))
	if j.run.Cgroup == "" {
		versus = outcome{"there was no memory limit to write past", notMeasured}
	}
	return []target{
		{name, "at least Kafka default", versus},
		{name, "70% of the disk's best round", j.ratio(rate, disk, atLeast(0.7), percent)},
		{name, "under 1.2 bytes written per byte stored", j.median(k.figure(j.run, results.WriteAmplification), under(1.2))},
	}
}

func (j judge) single() []target {
	floor, trip := j.limit(results.DurableWriteP50), j.limit(results.RoundTripP50)
	floor.median += trip.median
	floor.rounds = min(floor.rounds, trip.rounds)
	ack := millrace(results.Single, results.Only).figure(j.run, results.AckP50)
	return []target{{"One record at a time", "ack p50 within 1.5× (durable write + round trip)", j.ratio(ack, floor, atMost(1.5), times)}}
}

func (j judge) fanOut() []target {
	read := millrace(results.FanOut, results.Only).figure(j.run, results.ReadBytesPerSecond)
	return []target{{"Fan-out to 8 readers", "80% of loopback", j.ratio(read, j.limit(results.LoopbackBytesPerSecond), atLeast(0.8), percent)}}
}

// doubling judges whether a disturbance at most doubled the producers' p99.
func (j judge) doubling(k key) outcome {
	return j.ratio(k.figure(j.run, results.AckP99), k.figure(j.run, results.AloneAckP99), atMost(2), times)
}

func (j judge) coldReader() []target {
	k := millrace(results.ColdReader, results.Only)
	o := j.doubling(k)
	// A reader that is starved disturbs nobody, and proves nothing.
	const leastRead = 50e6
	if read := k.figure(j.run, results.DiskReadBytesPerSecond); o.verdict == met && read.usable() && read.median < leastRead {
		o = outcome{o.measured + ", but the reader got under 50 MB/s from the disk", missed}
	}
	return []target{{"A cold reader", "producers' p99 at most doubles", j.onSchedule(k, o)}}
}

func (j judge) stored() []target {
	small, large := millrace(results.Stored, results.Stored1GB), millrace(results.Stored, results.Stored30GB)
	line := func(what string, m results.Metric) target {
		return target{"30 GB against 1 GB stored", what + " within 10%", j.steady(large.figure(j.run, m), small.figure(j.run, m))}
	}
	return []target{
		line("throughput", results.BytesPerSecond),
		line("seek time", results.SeekP50),
		line("restart time", results.StartSeconds),
		line("restart time after a kill", results.CrashStartSeconds),
	}
}

func (j judge) burst() []target {
	k, name := millrace(results.Burst, results.Only), "A 3× burst"
	return []target{
		{name, "nothing lost", j.nothingLost(k)},
		{name, j.budgetText(), j.inBudget(k)},
		{name, fmt.Sprintf("latency back in under %d s, for the consumer at full speed", recoveryLimit), j.back(k, under(recoveryLimit))},
	}
}

// back judges the time until latency was normal again.
func (j judge) back(k key, b bound) outcome {
	if recovered := k.figure(j.run, results.Recovered); !recovered.usable() || recovered.low == 0 {
		return j.decide(outcome{"not back when a round ended", missed}, recovered)
	}
	return j.worst(k.figure(j.run, results.RecoverySeconds), b)
}

// nothingLost looks at failed rounds too: a loss fails its round, and is a miss.
func (j judge) nothingLost(k key) outcome {
	var lost float64
	for _, s := range k.samples(j.run) {
		lost += s.Metrics[results.Lost]
	}
	if lost > 0 {
		return outcome{count.format(lost) + " lost", missed}
	}
	return j.decide(outcome{"none lost", met}, k.figure(j.run, results.Lost))
}

func (j judge) budgetText() string {
	return "resident within the budget, " + mebibytes.format(float64(j.run.MemoryBudget))
}

func (j judge) inBudget(k key) outcome {
	if j.run.MemoryBudget <= 0 {
		return outcome{"no budget was set", notMeasured}
	}
	return j.worst(k.figure(j.run, results.PeakRSS), atMost(float64(j.run.MemoryBudget)))
}

func (j judge) atEqualLoad(k key, o outcome) outcome {
	if k.fellBehind(j.run) || k.by(results.KafkaDefault).fellBehind(j.run) {
		return outcome{"a broker fell behind, so the load was not equal", notMeasured}
	}
	return o
}

func (j judge) cost() []target {
	k, start, name := millrace(results.Million, results.Lean), millrace(results.Start, results.Only), "Cost at equal load"
	kafka := k.by(results.KafkaDefault)
	return []target{
		{name, "half of Kafka default's CPU, with the kernel's work", j.atEqualLoad(k, j.ratio(k.causedCores(j.run), kafka.causedCores(j.run), atMost(0.5), times))},
		{name, "a fifth of its resident memory", j.atEqualLoad(k, j.versus(k, results.KafkaDefault, results.PeakRSS, atMost(0.2)))},
		{name, "a tenth of its first start time", j.versus(start, results.KafkaDefault, results.FirstStartSeconds, atMost(0.1))},
		{name, "a tenth of its restart time", j.versus(start, results.KafkaDefault, results.StartSeconds, atMost(0.1))},
	}
}

func (j judge) wide() []target {
	k, name := millrace(results.Wide, results.Only), "10,000 partitions, 5,000 connections"
	return []target{
		{name, "works, " + j.budgetText(), j.onSchedule(k, j.inBudget(k))},
		{name, fmt.Sprintf("idle CPU under %v cores", idleLimit), j.median(k.figure(j.run, results.IdleCores), under(idleLimit))},
	}
}

func (j judge) codecs() []target {
	var figures []figure
	var ratios []float64
	for _, codec := range results.CodecNames {
		for _, v := range []results.Variant{results.ByClient(codec), results.ByBroker(codec)} {
			k := millrace(results.Codecs, v)
			ours, kafka := k.figure(j.run, results.BytesPerSecond), k.by(results.KafkaDefault).figure(j.run, results.BytesPerSecond)
			figures = append(figures, ours, kafka)
			if kafka.median > 0 {
				ratios = append(ratios, ours.median/kafka.median)
			}
		}
	}
	r := summarize(ratios)
	o := outcome{times.format(r.low) + " to " + times.format(r.high) + " Kafka default's throughput", met}
	return []target{{"Compressible JSON", "each codec reported beside Kafka", j.decide(o, figures...)}}
}
