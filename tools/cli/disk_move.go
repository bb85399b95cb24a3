package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"millrace/tools/cli/display"
)

// A diskMove takes one replica to another of its node's directories.
type diskMove struct {
	Node      int32  `json:"node"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      string `json:"from"`
	To        string `json:"to"`
	Bytes     int64  `json:"bytes"`
}

func (m diskMove) key() partitionKey { return partitionKey{m.Topic, m.Partition} }

type diskMoves []diskMove

func (r *storedReplica) moveTo(dir string) diskMove {
	return diskMove{r.Node, r.Topic, r.Partition, r.Dir, dir, r.Bytes}
}

func (ms diskMoves) rows() table {
	if len(ms) == 0 {
		return nil
	}
	rows := table{{"NODE", "TOPIC", "PARTITION", "FROM", "TO", "SIZE"}}
	for _, m := range ms {
		rows = append(rows, []string{decimal(m.Node), m.Topic, decimal(m.Partition), m.From, m.To, display.Size(m.Bytes)})
	}
	return rows
}

func diskMoveCommand(s *shared) *cobra.Command {
	m := &diskMover{shared: s}
	cmd := &cobra.Command{
		Use:   "move TOPIC --to DIR",
		Short: "Move a node's replicas of a topic to one of its data directories, while they serve",
		Example: "  millrace disk move orders --node 2 --to /mnt/b/millrace\n" +
			"  millrace disk move orders --partition 0,3 --node 2 --to /mnt/b/millrace --throttle 100MiB",
		Args: cobra.ExactArgs(1),
	}
	to := cmd.Flags().String("to", "", "the data directory `DIR`, as \"millrace disk list\" shows it")
	partitions := cmd.Flags().Int32SliceP("partition", "p", nil, "only partitions `N,...`")
	m.declare(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *to == "" {
			return usageError(cmd, errors.New("name a data directory with --to"))
		}
		return m.run(cmd, func(ds disks) (diskMoves, error) { return ds.planMove(args[0], *partitions, *to) })
	}
	return cmd
}

func diskDrainCommand(s *shared) *cobra.Command {
	m := &diskMover{shared: s}
	cmd := &cobra.Command{
		Use:     "drain DIR",
		Short:   "Move every replica in a data directory to its node's others, while they serve",
		Example: "  millrace disk drain /mnt/b/millrace --node 2 --dry-run\n  millrace disk drain /mnt/b/millrace --node 2 --throttle 100MiB",
		Args:    cobra.ExactArgs(1),
	}
	m.declare(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return m.run(cmd, func(ds disks) (diskMoves, error) { return ds.planDrain(args[0]) })
	}
	return cmd
}

func diskCancelCommand(s *shared) *cobra.Command {
	m := &diskMover{shared: s}
	cmd := &cobra.Command{
		Use:     "cancel",
		Short:   "Call off a node's unfinished moves between its data directories",
		Example: "  millrace disk cancel --node 2",
		Args:    cobra.NoArgs,
	}
	m.declareNode(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return m.run(cmd, func(ds disks) (back diskMoves, _ error) {
			for _, r := range ds.replicas() {
				if r.MovingTo != "" {
					back = append(back, diskMove{r.Node, r.Topic, r.Partition, r.MovingTo, r.Dir, r.Copied})
				}
			}
			return back, nil
		})
	}
	return cmd
}

// working finds one of a node's directories, which must be online.
func (ds disks) working(dir string) (*disk, error) {
	var dirs []string
	for _, d := range ds {
		switch dirs = append(dirs, d.Dir); {
		case d.Dir != path.Clean(dir):
		case !d.Online:
			return nil, fmt.Errorf("%s is offline on node %d; its log says why", d.Dir, d.Node)
		default:
			return d, nil
		}
	}
	return nil, fmt.Errorf("the node has no data directory %q; it has %s", dir, strings.Join(dirs, ", "))
}

func (ds disks) planMove(topic string, partitions []int32, dir string) (plan diskMoves, _ error) {
	to, err := ds.working(dir)
	if err != nil {
		return nil, err
	}
	var held []int32
	var bytes int64
	for _, r := range ds.replicas() {
		if r.Topic != topic || len(partitions) > 0 && !slices.Contains(partitions, r.Partition) {
			continue
		}
		if held = append(held, r.Partition); r.Dir != to.Dir {
			bytes += r.toCopy(to)
		}
		if r.Dir != to.Dir || r.MovingTo != "" {
			plan = append(plan, r.moveTo(to.Dir))
		}
	}
	switch absent := without(partitions, held); {
	case len(absent) > 0:
		return nil, fmt.Errorf("node %d has no replica of %v", to.Node, partitionKey{topic, absent[0]})
	case len(held) == 0:
		return nil, fmt.Errorf("node %d has no replica of topic %q", to.Node, clipped(topic))
	case bytes > to.Free:
		return nil, fmt.Errorf("%s has %s free, and the replicas take %s", to.Dir, display.Size(to.Free), display.Size(bytes))
	}
	return plan, nil
}

// toCopy is the space that the replica has yet to take of a disk.
func (r *storedReplica) toCopy(to *disk) int64 {
	if r.MovingTo == to.Dir {
		return max(0, r.Bytes-r.Copied)
	}
	return r.Bytes
}

// planDrain leaves the moves that are under way as they are, unless they lead into the directory.
func (ds disks) planDrain(dir string) (plan diskMoves, _ error) {
	from, err := ds.working(dir)
	if err != nil {
		return nil, err
	}
	var targets []*drainTarget
	for _, d := range ds {
		if d.Online && d != from {
			targets = append(targets, &drainTarget{disk: d, free: d.Free})
		}
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("node %d has no other directory that works; add one, or run \"millrace cluster decommission %[1]d\"", from.Node)
	}
	largestFirst := func(a, b *storedReplica) int { return cmp.Compare(b.Bytes, a.Bytes) }
	for _, r := range slices.SortedStableFunc(slices.Values(ds.replicas()), largestFirst) {
		if r.MovingTo == from.Dir {
			plan = append(plan, r.moveTo(r.Dir))
		}
		if r.Dir != from.Dir {
			continue
		}
		to := slices.MaxFunc(targets, func(a, b *drainTarget) int { return cmp.Compare(a.appeal(r), b.appeal(r)) })
		if to.free -= r.toCopy(to.disk); to.free < 0 {
			return nil, fmt.Errorf("node %d's other directories have no room for %v, which takes %s", from.Node, r.key(), display.Size(r.Bytes))
		}
		to.taken++
		plan = append(plan, r.moveTo(to.Dir))
	}
	return plan, nil
}

type drainTarget struct {
	*disk
	free, taken int64 // After the moves planned so far.
}

// appeal is negative if the replica does not fit. As when a node places new replicas, small
// ones are spread in proportion to the free space.
func (t *drainTarget) appeal(r *storedReplica) int64 {
	switch left := t.free - r.toCopy(t.disk); {
	case left < 0:
		return left
	case r.MovingTo == t.Dir:
		return math.MaxInt64
	default:
		return left / (1 + t.taken)
	}
}
