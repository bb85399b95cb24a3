package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/tools/cli/recordjson"
)

// A placement says which partition each record goes to.
type placement struct {
	partitionFlag int32
	weightsFlag   string
	roundRobin    bool
	repartition   bool
	byRecord      bool // A record that names a partition goes there.
	// shares, if there are any, decide alone. One named partition is one share.
	shares []share
}

// A share is a partition's part of the records.
type share struct {
	partition int32
	weight    int64
	credit    int64 // How far the partition is behind its weight.
}

func (p *placement) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Int32VarP(&p.partitionFlag, "partition", "p", 0, "write every record to partition `N`")
	flags.BoolVar(&p.roundRobin, "round-robin", false, "let the partitions take turns even when records have keys")
	flags.StringVar(&p.weightsFlag, "weights", "", "share the records out by `WEIGHTS`: 3,1 for the first partitions, or 0=3,5=1")
	flags.BoolVar(&p.repartition, "repartition", false, "with --input json, place records by their keys, not by their \"partition\"")
	cmd.MarkFlagsMutuallyExclusive("partition", "round-robin", "weights", "repartition")
}

func (p *placement) check(cmd *cobra.Command, recordsChoose bool) (err error) {
	if cmd.Flags().Changed("partition") {
		p.shares = []share{{partition: p.partitionFlag, weight: 1}}
	}
	if cmd.Flags().Changed("weights") {
		if p.shares, err = parseWeights(p.weightsFlag); err != nil {
			return fmt.Errorf("--weights: %w", err)
		}
	}
	p.byRecord = recordsChoose && len(p.shares) == 0 && !p.roundRobin && !p.repartition
	return atLeast(cmd, "partition", int64(p.partitionFlag), 0)
}

// parseWeights reads "3,1" or "0=3,5=1".
func parseWeights(text string) ([]share, error) {
	var shares []share
	named := strings.Contains(text, "=")
	for i, item := range strings.Split(text, ",") {
		if !named {
			item = decimal(i) + "=" + item
		}
		left, right, _ := strings.Cut(item, "=")
		partition, partitionErr := strconv.ParseUint(strings.TrimSpace(left), 10, 31)
		weight, weightErr := strconv.ParseUint(strings.TrimSpace(right), 10, 31)
		if partitionErr != nil || weightErr != nil {
			return nil, fmt.Errorf("%q is not a list of whole numbers, such as 3,1 or 0=3,5=1", text)
		}
		if slices.ContainsFunc(shares, func(s share) bool { return s.partition == int32(partition) }) {
			return nil, fmt.Errorf("partition %d has two weights", partition)
		}
		shares = append(shares, share{partition: int32(partition), weight: int64(weight)})
	}
	if !slices.ContainsFunc(shares, func(s share) bool { return s.weight > 0 }) {
		return nil, errors.New("every weight is 0")
	}
	return shares, nil
}

// fits checks that a topic of count partitions has those that were named.
func (p *placement) fits(topic string, count int32) error {
	for _, s := range p.shares {
		if s.partition >= count {
			return noSuchPartition(topic, s.partition, count)
		}
	}
	return nil
}

func (p *placement) partitioner() kgo.Partitioner {
	return kgo.BasicConsistentPartitioner(func(topic string) func(*kgo.Record, int) int {
		javaHash := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
		turn := -1
		return func(r *kgo.Record, count int) int {
			switch {
			case p.byRecord && r.Partition != recordjson.AnyPartition:
				return int(r.Partition)
			case len(p.shares) > 0:
				return int(nextShare(p.shares))
			case r.Key != nil && !p.roundRobin:
				return javaHash.Partition(r, count)
			default:
				turn = (turn + 1) % count
				return turn
			}
		}
	})
}

// nextShare picks the partition that is furthest behind its weight. The shares
// are exact after each sum-of-weights records, and interleaved in between.
func nextShare(shares []share) int32 {
	var total int64
	best := &shares[0]
	for i := range shares {
		s := &shares[i]
		s.credit += s.weight
		total += s.weight
		if s.credit > best.credit {
			best = s
		}
	}
	best.credit -= total
	return best.partition
}
