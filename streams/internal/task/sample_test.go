package task_test

import (
	"hash/crc32"
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams/internal/task"
)

type idleSource struct{}

func (idleSource) Load(*kgo.Record) int64 { return 0 }
func (idleSource) Run()                   {}

func TestInputsPlacedByDifferentRulesAreLoggedOnce(t *testing.T) {
	java := func(key []byte) int32 { return task.Partition(key, 3) }
	crc := func(key []byte) int32 { return int32(crc32.ChecksumIEEE(key) % 3) }
	for name, c := range map[string]struct {
		a, b     func([]byte) int32
		warnings int
	}{"java": {java, java, 0}, "crc": {crc, crc, 0}, "a differs": {crc, java, 1}, "b differs": {java, crc, 1}} {
		var log strings.Builder
		stage := &task.Stage{
			Inputs: []task.Input{{Topic: "a"}, {Topic: "b"}}, Stores: []task.Store{{Name: "s"}},
			Open: func(*task.Task) [][]task.Source { return [][]task.Source{{idleSource{}}, {idleSource{}}} },
		}
		tk := task.New(new(task.Plan), stage, 1, task.Env{
			Topics: map[string]task.Topic{"a": {Partitions: 3}, "b": {Partitions: 3}},
			Logger: slog.New(slog.NewTextHandler(&log, nil)),
		})
		for i := range 300 {
			key := []byte(strconv.Itoa(i))
			for topic, place := range map[string]func([]byte) int32{"a": c.a, "b": c.b} {
				if place(key) == 1 {
					tk.Add(&kgo.Record{Topic: topic, Key: key})
				}
			}
		}
		if got := strings.Count(log.String(), "murmur2_random"); got != c.warnings {
			t.Errorf("%s: got %d warnings, want %d", name, got, c.warnings)
		}
	}
}
