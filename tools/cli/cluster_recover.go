package cli

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
	"millrace/tools/cli/serve"
)

// A recovery is what going on with one node costs.
type recovery struct {
	Applied    bool            `json:"applied"`
	Dropped    []int32         `json:"dropped_nodes"`
	Partitions []partitionLoss `json:"partitions"`
}

type partitionLoss struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Outcome   string `json:"outcome"`
}

// lossMeanings explain the outcomes, the mildest first.
var lossMeanings = []struct {
	kind    metadata.LossKind
	meaning string
}{
	{metadata.Complete, "every committed record is here, unless the other nodes went on after this one stopped or was cut off"},
	{metadata.Behind, "this replica was out of sync, so the newest acknowledged records may be lost"},
	{metadata.NoCopy, `offline until "millrace cluster elect --unclean" starts it empty, or its topic is deleted`},
	{metadata.Damaged, `offline, but its files in logs/ may hold good records; save them first with "millrace inspect salvage", since "millrace cluster elect --unclean" deletes them and starts it empty`},
}

func clusterRecoverCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "recover --data-dir DIR...",
		Short:   "Make a stopped node the only member of a cluster that has lost its majority for good",
		Example: "  millrace cluster recover --data-dir /var/lib/millrace",
		Long: "Make a stopped node the only member of a cluster that has lost its majority for good.\n\n" +
			"Run it on the node's own machine. It first says what may be lost.",
		Args: cobra.NoArgs,
	}
	serve.DeclareStopped(cmd)
	declareYes(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !confirmed(cmd) {
			outcome, err := serve.Recover(cmd, false)
			if err != nil {
				return err
			}
			r := recoveryOf(outcome, false)
			if err := s.confirmShown(cmd, r, r.rows(), r.consequences()...); err != nil {
				return err
			}
		}
		outcome, err := serve.Recover(cmd, true)
		if err != nil {
			return err
		}
		r := recoveryOf(outcome, true)
		err = s.print(cmd, r, r.rows())
		for _, line := range r.consequences() {
			notef(cmd, "%s", line)
		}
		notef(cmd, "recovered: this node is now the only member; start it as before")
		return err
	}
	return cmd
}

func recoveryOf(outcome controller.Recovery, applied bool) recovery {
	r := recovery{applied, listed(outcome.Dropped), []partitionLoss{}}
	for _, loss := range outcome.Losses {
		r.Partitions = append(r.Partitions, partitionLoss{loss.Topic, loss.Partition, loss.Kind.String()})
	}
	return r
}

// rows has a line for each outcome in each topic, the worst last, where they stay in sight.
func (r recovery) rows() table {
	rows := table{{"TOPIC", "PARTITIONS", "OUTCOME"}}
	for _, l := range lossMeanings {
		byTopic := r.with(l.kind)
		for _, topic := range slices.Sorted(maps.Keys(byTopic)) {
			rows = append(rows, []string{topic, ranges(byTopic[topic]), l.kind.String()})
		}
	}
	return rows
}

func (r recovery) with(kind metadata.LossKind) assignment {
	byTopic := assignment{}
	for _, p := range r.Partitions {
		if p.Outcome == kind.String() {
			byTopic[p.Topic] = append(byTopic[p.Topic], p.Partition)
		}
	}
	return byTopic
}

func (r recovery) consequences() (lines []string) {
	for _, l := range lossMeanings {
		if len(r.with(l.kind)) > 0 {
			lines = append(lines, l.kind.String()+": "+l.meaning)
		}
	}
	lines = append(lines, `each partition will have one replica, so acks=all means one disk until you add nodes and run "millrace cluster rebalance --replication-factor 3"`)
	if len(r.Dropped) > 0 {
		lines = append(lines, nodesNamed(r.Dropped)+" must stay off or be wiped: started as they are, old nodes could serve a second history")
	}
	return lines
}
