package report

import (
	"slices"
	"strings"
	"testing"

	"millrace/bench/results"
)

// wantVerdict checks the one target whose "scenario: text" contains name.
func wantVerdict(t *testing.T, run *results.Run, name string, want verdict) outcome {
	t.Helper()
	found := slices.DeleteFunc(judge{run}.targets(), func(x target) bool { return !strings.Contains(x.scenario+": "+x.text, name) })
	if len(found) != 1 {
		t.Fatalf("%d targets match %q", len(found), name)
	}
	if found[0].verdict != want {
		t.Errorf("%s: %s (%s), want %s", name, found[0].verdict, found[0].measured, want)
	}
	return found[0].outcome
}

var (
	lean      = millrace(results.Million, results.Lean)
	franz     = millrace(results.Million, results.Franz)
	hundred   = millrace(results.SmallBatches, results.Count(100))
	thousand  = millrace(results.SmallBatches, results.Count(1000))
	bulkCase  = millrace(results.Bulk, results.Only)
	large     = millrace(results.Stored, results.Stored30GB)
	burstCase = millrace(results.Burst, results.Only)
	startCase = millrace(results.Start, results.Only)
	wideCase  = millrace(results.Wide, results.Only)
)

// thresholds has, for each target, one figure's values on either side of it.
var thresholds = []struct {
	name          string
	key           key
	metric        results.Metric
	meets, misses float64
}{
	{"lean driver: end-to-end p50", lean, results.EndToEndP50, 999, 1000},
	{"lean driver: end-to-end p50", lean, results.RecordsPerSecond, 981e3, 979e3},
	{"lean driver: end-to-end p99", lean, results.EndToEndP99, 1999, 2000},
	{"lean driver: p99 at most a quarter", lean.by(results.KafkaDefault), results.EndToEndP99, 6000, 5999},
	{"franz-go driver: end-to-end p50", franz, results.EndToEndP50, 999, 1000},
	{"franz-go driver: end-to-end p99", franz, results.EndToEndP99, 1999, 2000},
	{"franz-go driver: p99 at most a quarter", franz, results.EndToEndP99, 4500, 4501},
	{"100 partitions: 2×", hundred.by(results.KafkaDefault), results.RecordsPerSecond, 1.090e6, 1.091e6},
	{"100 partitions: 10×", hundred.by(results.KafkaFsync), results.RecordsPerSecond, 218e3, 219e3},
	{"100 partitions: over", hundred, results.RecordsPerSecond, 1e6 + 1, 1e6},
	{"1,000 partitions: 2×", thousand, results.RecordsPerSecond, 200e3, 200e3 - 1},
	{"1,000 partitions: 10×", thousand.by(results.KafkaFsync), results.RecordsPerSecond, 120e3, 120e3 + 1},
	{"Bulk: at least", bulkCase.by(results.KafkaDefault), results.BytesPerSecond, 9e8, 9e8 + 1},
	{"70% of the disk", bulkCase, results.BytesPerSecond, 7.281e8, 7.279e8},
	{"under 1.2 bytes", bulkCase, results.WriteAmplification, 1.199, 1.2},
	{"One record", millrace(results.Single, results.Only), results.AckP50, 300, 301},
	{"One record", limits, results.RoundTripP50, 17, 16},
	{"80% of loopback", millrace(results.FanOut, results.Only), results.ReadBytesPerSecond, 4e9, 4e9 - 1},
	{"at most doubles", millrace(results.ColdReader, results.Only), results.AckP99, 2000, 2001},
	{"throughput within", large, results.BytesPerSecond, 7.2e8, 7.19e8},
	{"seek time within", large, results.SeekP50, 440, 441},
	{"restart time within", large, results.StartSeconds, 1.1, 1.11},
	{"restart time after a kill", large, results.CrashStartSeconds, 2.2, 2.21},
	{"nothing lost", burstCase, results.Lost, 0, 1},
	{"burst: resident", burstCase, results.PeakRSS, 512 << 20, 512<<20 + 1},
	{"latency back", burstCase, results.RecoverySeconds, 9, 10},
	{"latency back", burstCase, results.Recovered, 1, 0},
	{"half of Kafka default's CPU", lean, results.MachineCores, 0.899, 0.901},
	{"a fifth", lean, results.PeakRSS, 120 << 20, 121 << 20},
	{"its first start", startCase, results.FirstStartSeconds, 1.2, 1.21},
	{"its restart", startCase, results.StartSeconds, 0.6, 0.61},
	{"works, resident", wideCase, results.PeakRSS, 512 << 20, 512<<20 + 1},
	{"works, resident", wideCase, results.RecordsPerSecond, 19_700, 19_500},
	{"idle CPU", wideCase, results.IdleCores, 0.0099, 0.01},
}

func TestVerdictTurnsAtEachThreshold(t *testing.T) {
	for _, c := range thresholds {
		run := madeUp()
		set(run, c.key, c.metric, c.meets)
		wantVerdict(t, run, c.name, met)
		set(run, c.key, c.metric, c.misses)
		wantVerdict(t, run, c.name, missed)
	}
}

func TestAbsentOrFailedSampleGivesNoVerdict(t *testing.T) {
	for _, c := range thresholds {
		run := madeUp()
		failFirstRound(run, c.key, "it crashed")
		wantVerdict(t, run, c.name, notMeasured)
		drop(run, c.key)
		wantVerdict(t, run, c.name, notMeasured)
	}
	for _, x := range (judge{&results.Run{}}).targets() {
		if x.verdict != notMeasured {
			t.Errorf("an empty run has %q %s", x.text, x.verdict)
		}
	}
}

func TestCodecsNeedBothSidesOfEveryCase(t *testing.T) {
	run := madeUp()
	wantVerdict(t, run, "each codec", met)
	drop(run, key{results.Codecs, results.ByBroker("zstd"), results.KafkaDefault})
	wantVerdict(t, run, "each codec", notMeasured)
}

func TestNoiseExcusesOnlyTheStoredTargets(t *testing.T) {
	run := madeUp()
	set(run, large, results.SeekP50, 410, 500, 600)
	wantVerdict(t, run, "seek time", metInNoise)
	set(run, large, results.SeekP50, 420, 500, 600)
	wantVerdict(t, run, "seek time", missed)
	set(run, bulkCase.by(results.KafkaDefault), results.BytesPerSecond, 8e8, 9.1e8, 9.2e8)
	wantVerdict(t, run, "Bulk: at least", missed)
}

func TestOneBadRoundBreaksAPromise(t *testing.T) {
	run := madeUp()
	set(run, burstCase, results.PeakRSS, 1, 1, 600<<20)
	wantVerdict(t, run, "burst: resident", missed)
	set(run, burstCase, results.Lost, 3, 0, 0)
	failFirstRound(run, burstCase, "3 records were lost")
	wantVerdict(t, run, "nothing lost", missed)
}

func TestBulkNeedsAMemoryLimit(t *testing.T) {
	run := madeUp()
	run.Cgroup = ""
	wantVerdict(t, run, "Bulk: at least", notMeasured)
}

func TestCostNeedsEqualLoad(t *testing.T) {
	run := madeUp()
	set(run, lean.by(results.KafkaDefault), results.RecordsPerSecond, 7e5)
	wantVerdict(t, run, "half of Kafka default's CPU", notMeasured)
}

func TestNearMissIsNotRoundedToTheTarget(t *testing.T) {
	run := madeUp()
	set(run, thousand, results.RecordsPerSecond, 199_900)
	if o := wantVerdict(t, run, "1,000 partitions: 2×", missed); o.measured != "1.999× (200k against 100k records/s)" {
		t.Errorf("measured %q", o.measured)
	}
}

func TestVerdictOnFewerRoundsSaysSo(t *testing.T) {
	run := madeUp()
	run.Rounds = 5
	if o := wantVerdict(t, run, "under 1.2 bytes", met); o.measured != "1.05; only 3 of 5 rounds" {
		t.Errorf("measured %q", o.measured)
	}
}
