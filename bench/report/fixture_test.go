package report

import (
	"math"
	"slices"
	"time"

	"millrace/bench/results"
)

// madeUp is a full run of invented figures, in which every target is met. Its three
// rounds have 0.96, 1 and 1.04 times each figure.
func madeUp() *results.Run {
	run := &results.Run{
		Date: time.Unix(0, 0), Seconds: 1800, Commit: "abc1234", Rounds: 3, Scale: 1,
		Machine:      results.Machine{CPU: "Made-up CPU", Cores: 2, Memory: 8 << 30, Kernel: "6.0", Filesystem: "ext4", Device: "vda"},
		KafkaVersion: "4.4.0", JavaVersion: "21", JVMFlags: []string{"-Xmx1g"},
		MemoryLimit: 2 << 30, MemoryBudget: 512 << 20, Cgroup: "v2",
	}
	add(run, limits, results.Metrics{
		results.DurableWriteP50: 150, results.RoundTripP50: 50, results.DiskBytesPerSecond: 1e9, results.LoopbackBytesPerSecond: 5e9,
	})
	for i, c := range brokers {
		addBroker(run, c, math.Pow(12, float64(i)))
	}
	addMillraceAlone(run)
	return run
}

var limits = key{results.Limits, results.Only, results.Host}

// addBroker makes c slower, and costlier, than Millrace by a factor.
func addBroker(run *results.Run, c results.Contender, slower float64) {
	paced := func(rate float64) results.Metrics {
		return results.Metrics{
			results.Offered: rate, results.RecordsPerSecond: rate,
			results.EndToEndP50: 500 * slower * math.Sqrt(rate/1e6), results.EndToEndP99: 1500 * slower * rate / 1e6,
			results.BrokerCores: 0.1 * slower, results.DriverCores: 0.3, results.MachineCores: 0.3 + 0.1*slower,
			results.PeakRSS: (50 << 20) * slower,
		}
	}
	add(run, key{results.Million, results.Lean, c}, paced(1e6))
	add(run, key{results.Million, results.Franz, c}, paced(1e6))
	for _, rate := range results.LoadRates {
		add(run, key{results.Load, results.Count(rate), c}, paced(float64(rate)))
	}
	for _, n := range results.PartitionCounts {
		add(run, key{results.SmallBatches, results.Count(n), c}, results.Metrics{
			results.RecordsPerSecond: 2.4e6 / slower / (1 + float64(n)/1000), results.BrokerCores: 0.9,
		})
	}
	for _, codec := range results.CodecNames {
		add(run, key{results.Codecs, results.ByClient(codec), c}, results.Metrics{results.BytesPerSecond: 2e8 / slower})
		add(run, key{results.Codecs, results.ByBroker(codec), c}, results.Metrics{results.BytesPerSecond: 1e8 / slower})
	}
	add(run, key{results.Bulk, results.Only, c}, results.Metrics{results.BytesPerSecond: 9e8 / slower, results.WriteAmplification: 1.05})
	add(run, key{results.Start, results.Only, c}, results.Metrics{results.FirstStartSeconds: slower, results.StartSeconds: slower / 2})
}

func addMillraceAlone(run *results.Run) {
	add(run, millrace(results.Single, results.Only), results.Metrics{results.AckP50: 250})
	add(run, millrace(results.FanOut, results.Only), results.Metrics{results.ReadBytesPerSecond: 4.5e9})
	add(run, millrace(results.ColdReader, results.Only), results.Metrics{results.AckP99: 1500, results.AloneAckP99: 1000})
	for _, v := range []results.Variant{results.Stored1GB, results.Stored30GB} {
		add(run, millrace(results.Stored, v), results.Metrics{
			results.BytesPerSecond: 8e8, results.SeekP50: 400, results.StartSeconds: 1, results.CrashStartSeconds: 2,
		})
	}
	burst := millrace(results.Burst, results.Only)
	add(run, burst, results.Metrics{results.Lost: 0, results.RecoverySeconds: 2, results.PeakRSS: 100 << 20})
	set(run, burst, results.Recovered, 1, 1, 1)
	add(run, millrace(results.Wide, results.Only), results.Metrics{
		results.Offered: 2e4, results.RecordsPerSecond: 2e4, results.PeakRSS: 300 << 20, results.IdleCores: 0.001,
	})
	add(run, key{results.SmallBatches, results.Count(100), results.MillraceNoJournal}, results.Metrics{results.RecordsPerSecond: 2e5})
}

func add(run *results.Run, k key, m results.Metrics) {
	for i, factor := range []float64{0.96, 1, 1.04} {
		s := results.Sample{Scenario: k.scenario, Variant: k.variant, Contender: k.contender, Round: i + 1, Metrics: results.Metrics{}}
		for name, v := range m {
			s.Metrics[name] = v * factor
		}
		for step := 0.0; k.scenario == results.Million && step <= 50; step++ {
			micros := m[results.EndToEndP50] * math.Pow(1+step/10, 1.2*factor*factor*factor)
			s.Curve = append(s.Curve, results.Point{Percentile: 100 - 100/math.Pow(10, step/10), Micros: int64(micros)})
		}
		run.Samples = append(run.Samples, s)
	}
}

// set gives the case's rounds these values, or all of them the only value.
func set(run *results.Run, k key, m results.Metric, values ...float64) {
	for i, s := range k.samples(run) {
		s.Metrics[m] = values[i%len(values)]
	}
}

func failFirstRound(run *results.Run, k key, why string) {
	run.Samples[slices.IndexFunc(run.Samples, func(s results.Sample) bool { return keyOf(s) == k })].Error = why
}

func drop(run *results.Run, k key) {
	run.Samples = slices.DeleteFunc(run.Samples, func(s results.Sample) bool { return keyOf(s) == k })
}
