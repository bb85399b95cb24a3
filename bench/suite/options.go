package suite

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"millrace/bench/results"
)

// Options say what to measure.
type Options struct {
	Binary    string // Millrace.
	Commit    string // What the results call Binary.
	Base      string // Another build, to take turns with Binary; optional.
	Counter   string // bench/cmd/counter, for the streams part.
	ClassPath string // Kafka's jars.
	Dir       string // On the disk to measure. The run works in a new directory in it.
	Out       string // The JSON file, rewritten after every sample.

	Part       results.Part
	Only       *regexp.Regexp      // Of "scenario/variant"; nil is all.
	Contenders []results.Contender // Empty is all.
	Rounds     int
	Scale      float64 // Of windows and sizes.
	// TimeLimit, if not zero, ends the run with the samples that it has by then.
	TimeLimit time.Duration

	MemoryLimit int64
	// NoMounts is why the process may not mount filesystems, or nil if it has a
	// mount namespace of its own.
	NoMounts error
	Progress io.Writer
}

func (o *Options) validate() error {
	var errs []error
	for _, c := range o.Contenders {
		if known := allContenders(); !slices.Contains(known, c) {
			errs = append(errs, fmt.Errorf("there is no contender %q, only %q", c, known))
		}
	}
	if o.Rounds < 1 || o.Rounds > 100 {
		errs = append(errs, fmt.Errorf("rounds is %d, but must be from 1 to 100", o.Rounds))
	}
	if !(o.Scale >= 0.01 && o.Scale <= 100) {
		errs = append(errs, fmt.Errorf("scale is %v, but must be from 0.01 to 100", o.Scale))
	}
	if o.MemoryLimit < 256<<20 {
		errs = append(errs, errors.New("the memory limit must be at least 256 MiB"))
	}
	return errors.Join(errs...)
}

func (o *Options) wants(c results.Contender) bool {
	return len(o.Contenders) == 0 || slices.Contains(o.Contenders, c)
}

func (o *Options) memoryBudget() int64 { return o.MemoryLimit / 4 }

// size scales a number of bytes.
func (o *Options) size(bytes int64) int64 { return int64(float64(bytes) * o.Scale) }
