package inspect

import (
	"fmt"
	"path/filepath"
	"strconv"

	"millrace/engine"
	"millrace/tools/cli/display"
)

// A finding is something amiss in a file.
type finding struct {
	Severity  string `json:"severity"`
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
	// Lost is nil if no offset is known to be.
	Lost     *span  `json:"lost_offsets,omitempty"`
	File     string `json:"file"`
	Position int64  `json:"position"`
	Bytes    int64  `json:"bytes"`
	Cause    string `json:"cause"`
}

// A span is offsets, with both ends included.
type span struct {
	First engine.Offset `json:"first"`
	Last  engine.Offset `json:"last"`
}

func newSpan(from, below engine.Offset) *span {
	if below <= from {
		return nil
	}
	return &span{from, below - 1}
}

func (s *span) String() string {
	switch {
	case s == nil:
		return "-"
	case s.First == s.Last:
		return decimal(s.First)
	}
	return fmt.Sprintf("%d-%d", s.First, s.Last)
}

func (s *span) count() int64 {
	if s == nil {
		return 0
	}
	return int64(s.Last-s.First) + 1
}

func decimal[N ~int | ~int16 | ~int32 | ~int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// newFinding takes the log that f concerns, or nil.
func newFinding(f engine.Finding, log *engine.LogSummary) finding {
	x := finding{Severity: f.Severity.String(), Lost: newSpan(f.From, f.Below), File: f.Path, Position: int64(f.Position), Bytes: int64(f.Bytes), Cause: f.Cause}
	if log != nil {
		x.Topic, x.Partition = log.Topic, new(log.ID.Partition)
	}
	return x
}

func (f finding) isDamage() bool { return f.Severity == engine.Damage.String() }

// place names a partition's file by the partition, whose directory has a long name.
func (f finding) place() string {
	if f.Partition == nil {
		return f.File
	}
	return fmt.Sprintf("%s-%d %s", f.Topic, *f.Partition, filepath.Base(f.File))
}

func findingRows(findings []finding) display.Table {
	if len(findings) == 0 {
		return nil
	}
	rows := display.Table{{"FINDING", "WHERE", "LOST OFFSETS", "CAUSE"}}
	for _, f := range findings {
		rows = append(rows, []string{f.Severity, f.place(), f.Lost.String(), f.Cause})
	}
	return append(rows, nil)
}
