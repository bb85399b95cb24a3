package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"millrace/bench/results"
	"millrace/bench/suite"
)

const quickScenarios = `^(limits|million/lean|small-batches/1000?|bulk|single|fan-out)$`

// A command is the parsed command line.
type command struct {
	suite.Options
	from, report, plots string
	saved               *results.Run // What --base named, if not a binary.
}

func parse(args []string) (*command, error) {
	c := &command{Options: suite.Options{Progress: os.Stderr}}
	f := pflag.NewFlagSet("suite", pflag.ContinueOnError)
	f.SortFlags = false
	parts := map[results.Part]*bool{
		results.GroupPart:       f.Bool("groups", false, "run the scenarios of groups and compaction, in place of the others"),
		results.ClusterPart:     f.Bool("cluster", false, "run the scenarios of three nodes, in place of the others"),
		results.TransactionPart: f.Bool("transactions", false, "run the scenarios of transactions, in place of the others"),
		results.TenantPart:      f.Bool("tenants", false, "run the scenarios of quotas and TLS, in place of the others"),
		results.MirrorPart:      f.Bool("mirror", false, "run millrace mirror beside MirrorMaker 2, in place of the others"),
		results.StreamsPart:     f.Bool("streams", false, "run the Go library beside Kafka Streams, in place of the others"),
	}
	only := f.String("only", "", "run the scenarios whose `scenario/variant` this regular expression finds")
	contenders := f.StringSlice("contenders", nil, "run only these, such as millrace,kafka-default")
	f.IntVar(&c.Rounds, "rounds", 3, "samples of each case")
	f.Float64Var(&c.Scale, "scale", 1, "multiply windows and sizes by this")
	f.DurationVar(&c.TimeLimit, "time-limit", 0, "stop after this long, and report the samples so far")
	quick := f.Bool("quick", false, "default to six cases, Millrace only, at half scale")
	f.StringVar(&c.Binary, "binary", "bin/millrace", "the Millrace to measure")
	f.StringVar(&c.Commit, "commit", "unknown", "what the results call that binary")
	f.StringVar(&c.Counter, "counter", "bin/counter", "for --streams, the program built from bench/cmd/counter")
	base := f.String("base", "", "compare with a saved .json result, or take turns with another binary")
	f.StringVar(&c.ClassPath, "kafka", "", "Kafka's class path, from ci/kafka/classpath.sh; for --mirror, Connect's; for --streams, Kafka Streams'")
	limit := f.String("memory-limit", "2GiB", "each broker's memory, with its page cache")
	f.StringVar(&c.Dir, "dir", ".cache", "a directory on the disk to measure")
	f.StringVar(&c.Out, "out", ".cache/bench.json", "where to save the samples")
	f.StringVar(&c.report, "report", "", "rewrite the tables in this Markdown file, and the plots")
	f.StringVar(&c.plots, "plots", "docs/bench", "the directory of the report's plots")
	f.StringVar(&c.from, "from", "", "measure nothing, and take the samples from this saved result")
	if err := f.Parse(args); err != nil {
		return nil, err
	}
	if f.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q", f.Arg(0))
	}
	for part, chosen := range parts {
		if *chosen && c.Part != results.LogPart {
			return nil, errors.New("give only one of --groups, --cluster, --transactions, --tenants, --mirror and --streams")
		} else if *chosen {
			c.Part = part
		}
	}
	if *quick {
		*only = cmp.Or(*only, quickScenarios)
		if !f.Changed("contenders") {
			*contenders = []string{string(results.Host), string(results.Millrace)}
		}
		if !f.Changed("scale") {
			c.Scale = 0.5
		}
	}
	for _, name := range *contenders {
		c.Contenders = append(c.Contenders, results.Contender(name))
	}
	return c, c.resolve(*only, *limit, *base)
}

func (c *command) resolve(only, limit, base string) (err error) {
	if c.Only, err = regexp.Compile(only); err != nil {
		return fmt.Errorf("--only: %w", err)
	}
	c.Part = cmp.Or(c.Part, suite.PartWith(c.Only))
	bytes, err := humanize.ParseBytes(limit)
	if err != nil {
		return fmt.Errorf("--memory-limit: %q is not a size such as 2GiB", limit)
	}
	c.MemoryLimit = int64(bytes)
	if c.Binary, err = filepath.Abs(c.Binary); err != nil || base == "" {
		return err
	}
	if filepath.Ext(base) == ".json" {
		c.saved, err = results.Read(base) // Now, since --out may replace it.
	} else {
		c.Base, err = filepath.Abs(base)
	}
	return err
}
