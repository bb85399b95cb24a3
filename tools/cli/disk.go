package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/tools/cli/display"
)

// A disk is one data directory of a node.
type disk struct {
	Node    int32  `json:"node"`
	Dir     string `json:"dir"`
	Online  bool   `json:"online"`
	Total   int64  `json:"total_bytes"`
	Free    int64  `json:"free_bytes"`
	Bytes   int64  `json:"log_bytes"`
	Count   int    `json:"replicas"`
	Leaving int    `json:"moving_out"`

	replicas []*storedReplica
}

// A storedReplica is a replica's log, and the copy that a move is making of it.
type storedReplica struct {
	Node      int32  `json:"node"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Dir       string `json:"dir"`
	Bytes     int64  `json:"bytes"`
	MovingTo  string `json:"moving_to,omitempty"`
	Copied    int64  `json:"copied_bytes,omitempty"`
}

func (r *storedReplica) key() partitionKey { return partitionKey{r.Topic, r.Partition} }

type disks []*disk

func diskCommand() *cobra.Command {
	s := new(shared)
	cmd := commandGroup("disk", "List nodes' disks, move replicas between them, and add, replace or retire one",
		diskListCommand(s), diskMoveCommand(s), diskDrainCommand(s), diskCancelCommand(s),
		diskAddCommand(s), diskReplaceCommand(s), diskRetireCommand(s))
	cmd.Example = "  millrace disk list\n  millrace disk drain /mnt/b/millrace --node 2"
	cmd.Aliases = []string{"disks"}
	s.declareWithTimeout(cmd)
	return cmd
}

func diskListCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "Show the state, space and replicas of each data directory",
		Example: "  millrace disk list\n  millrace disk list --node 2 --show-replicas",
		Args:    cobra.NoArgs,
	}
	ids := cmd.Flags().Int32Slice("node", nil, "only the nodes `ID,...`")
	byReplica := cmd.Flags().Bool("show-replicas", false, "list each replica, with its directory and its move")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var missed error
		all, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) (all disks, err error) {
			v, err := c.surveyNodes(ctx)
			if err != nil {
				return nil, err
			}
			if err = v.checkNodes(*ids); err == nil {
				all, missed = v.allDisks(ctx, *ids)
			}
			return all, err
		})
		switch {
		case err != nil:
			return err
		case *byReplica:
			return cmp.Or(s.print(cmd, all.replicas(), replicaRows(all.replicas())), missed)
		}
		return cmp.Or(s.print(cmd, all, all.rows()), missed)
	}
	return cmd
}

// allDisks returns those of the nodes that answer, and the trouble with the first that does not.
func (v *survey) allDisks(ctx context.Context, ids []int32) (all disks, missed error) {
	v.nodes = slices.DeleteFunc(v.nodes, func(n *node) bool { return len(ids) > 0 && !slices.Contains(ids, n.ID) })
	var mu sync.Mutex
	found, errs := map[int32]disks{}, map[int32]error{}
	v.eachUp(func(n *node, broker *kgo.Broker) {
		ctx, cancel := context.WithTimeout(ctx, v.cluster.patience())
		defer cancel()
		ds, err := v.cluster.disksOf(ctx, n.ID, broker)
		mu.Lock()
		defer mu.Unlock()
		found[n.ID], errs[n.ID] = ds, err
	})
	all = disks{}
	for _, n := range v.nodes {
		if all = append(all, found[n.ID]...); n.State != nodeUp {
			errs[n.ID] = fmt.Errorf("node %d is %s, so its disks are not shown", n.ID, n.State)
		}
		missed = cmp.Or(missed, errs[n.ID])
	}
	return all, missed
}

func (c *cluster) disksOf(ctx context.Context, id int32, broker *kgo.Broker) (disks, error) {
	subject := fmt.Sprint("the disks of node ", id)
	resp, err := within(ctx, c.timeout, broker, kmsg.NewPtrDescribeLogDirsRequest().RequestWith)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", subject, err)
	}
	return disksIn(id, resp), answerError(subject, resp.ErrorCode, nil)
}

func disksIn(id int32, resp *kmsg.DescribeLogDirsResponse) (ds disks) {
	futures := map[partitionKey]storedReplica{}
	for _, dir := range resp.Dirs {
		d := &disk{Node: id, Dir: dir.Dir, Online: dir.ErrorCode == 0, Total: max(0, dir.TotalBytes), Free: max(0, dir.UsableBytes)}
		for _, t := range dir.Topics {
			for _, p := range t.Partitions {
				if r := (storedReplica{Node: id, Topic: t.Topic, Partition: p.Partition, Dir: dir.Dir, Bytes: p.Size}); p.IsFuture {
					futures[r.key()] = r
				} else {
					d.replicas = append(d.replicas, &r)
				}
				d.Bytes += p.Size
			}
		}
		ds = append(ds, d)
	}
	for _, d := range ds {
		d.Count = len(d.replicas)
		for _, r := range d.replicas {
			if future, moving := futures[r.key()]; moving {
				r.MovingTo, r.Copied = future.Dir, future.Bytes
				d.Leaving++
			}
		}
	}
	return ds
}

func (ds disks) replicas() []*storedReplica {
	all := []*storedReplica{}
	for _, d := range ds {
		all = append(all, d.replicas...)
	}
	return all
}

func (ds disks) rows() table {
	rows := table{{"NODE", "DIRECTORY", "STATE", "SIZE", "FREE", "LOGS", "REPLICAS", "MOVING OUT"}}
	for _, d := range ds {
		if !d.Online {
			rows = append(rows, []string{decimal(d.Node), d.Dir, "offline", "-", "-", "-", "-", "-"})
			continue
		}
		rows = append(rows, []string{
			decimal(d.Node), d.Dir, "online", display.Size(d.Total), display.Size(d.Free), display.Size(d.Bytes), decimal(d.Count), decimal(d.Leaving),
		})
	}
	return rows
}

func replicaRows(replicas []*storedReplica) table {
	rows := table{{"NODE", "DIRECTORY", "TOPIC", "PARTITION", "SIZE", "MOVING TO"}}
	for _, r := range replicas {
		move := "-"
		if r.MovingTo != "" {
			move = fmt.Sprintf("%s (%d%%)", r.MovingTo, min(100, 100*r.Copied/max(1, r.Bytes)))
		}
		rows = append(rows, []string{decimal(r.Node), r.Dir, r.Topic, decimal(r.Partition), display.Size(r.Bytes), move})
	}
	return rows
}
