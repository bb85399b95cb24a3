package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const uncleanWarning = "an unclean election makes a leader of a replica that may lack acknowledged records. Those are then lost for good, " +
	"even if a better replica returns, and their offsets go to new records"

type election struct {
	topics     []string
	partitions []int32
	unclean    bool
}

// An elected is the outcome of one partition's election.
type elected struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Previous  int32  `json:"previous_leader"`
	Leader    int32  `json:"leader"`

	err error
}

func clusterElectCommand(s *shared) *cobra.Command {
	var e election
	cmd := &cobra.Command{
		Use:     "elect",
		Short:   "Hand partitions back to their preferred leaders, or force a leader on one that is offline",
		Example: "  millrace cluster elect\n  millrace cluster elect --unclean --topic orders --partition 3 --yes",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return e.run(cmd, s) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&e.topics, "topic", nil, "only in these `TOPIC,...`")
	flags.Int32SliceVarP(&e.partitions, "partition", "p", nil, "only partitions `N,...` of the topic")
	flags.BoolVar(&e.unclean, "unclean", false, "let a replica that is out of sync lead the named offline partitions; this can lose records")
	declareYes(cmd)
	return cmd
}

func (e *election) check(cmd *cobra.Command) error {
	if err := checkTopicFlag(cmd, e.topics); err != nil {
		return err
	}
	switch {
	case len(e.partitions) > 0 && len(e.topics) != 1:
		return errors.New("--partition needs one --topic")
	case e.unclean && len(e.partitions) == 0:
		return errors.New("--unclean can lose records, so name its partitions with --topic and --partition")
	case e.unclean && confirmed(cmd):
		notef(cmd, "warning: %s", uncleanWarning)
	case e.unclean:
		return confirm(cmd, fmt.Sprintf("this forces a leader on partitions %s of topic %q", nodeList(e.partitions), e.topics[0]), "warning: "+uncleanWarning)
	}
	return nil
}

func (e *election) run(cmd *cobra.Command, s *shared) error {
	if err := e.check(cmd); err != nil {
		return err
	}
	outcomes, err := ask(cmd.Context(), s, surveyed(e.hold))
	if err != nil {
		return err
	}
	won, rows := []elected{}, table{{"PARTITION", "OLD LEADER", "LEADER"}}
	var failures []string
	for _, o := range outcomes {
		if o.err != nil {
			failures = append(failures, o.err.Error())
			continue
		}
		won, rows = append(won, o), append(rows, []string{partitionKey{o.Topic, o.Partition}.String(), leaderName(o.Previous), leaderName(o.Leader)})
	}
	if len(won) == 0 {
		rows = nil
	}
	if len(failures) > 0 {
		err = errors.New(abridged("no election in "+counted(len(failures), "partition")+":", failures))
	} else if len(won) == 0 {
		notef(cmd, "no election is needed")
	}
	return cmp.Or(err, s.print(cmd, won, rows))
}

func (e *election) hold(ctx context.Context, v *survey) ([]elected, error) {
	partitions, err := v.inTopics(e.topics)
	if err == nil && len(e.partitions) > 0 {
		_, err = choosePartitions(e.topics[0], e.partitions, int32(len(partitions)))
	}
	if err != nil {
		return nil, err
	}
	return v.elect(ctx, e.unclean, slices.DeleteFunc(partitions, func(p *partitionState) bool {
		led := p.Leader == p.Replicas[0] || e.unclean && p.Leader >= 0
		return led || len(e.partitions) > 0 && !slices.Contains(e.partitions, p.Partition)
	}))
}

// elect holds elections, and looks up who won them.
func (v *survey) elect(ctx context.Context, unclean bool, partitions []*partitionState) (outcomes []elected, _ error) {
	failures := map[partitionKey]error{}
	for some := range slices.Chunk(partitions, itemsPerRequest) {
		if err := v.requestElections(ctx, unclean, some, failures); err != nil {
			return nil, err
		}
	}
	after, err := describePartitions(ctx, v.source)
	leaders := map[partitionKey]int32{}
	for _, p := range after {
		leaders[p.key()] = p.Leader
	}
	for _, p := range partitions {
		outcomes = append(outcomes, elected{p.Topic, p.Partition, p.Leader, leaders[p.key()], failures[p.key()]})
	}
	return outcomes, err
}

func (v *survey) requestElections(ctx context.Context, unclean bool, partitions []*partitionState, failures map[partitionKey]error) error {
	req := kmsg.NewPtrElectLeadersRequest()
	if unclean {
		req.ElectionType = 1
	}
	for i, p := range partitions {
		if i == 0 || p.Topic != partitions[i-1].Topic {
			req.Topics = append(req.Topics, kmsg.ElectLeadersRequestTopic{Topic: p.Topic})
		}
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, p.Partition)
	}
	resp, err := req.RequestWith(ctx, v.source)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if key := (partitionKey{t.Topic, p.Partition}); p.ErrorCode != kerr.ElectionNotNeeded.Code {
				failures[key] = answerError(key.String(), p.ErrorCode, p.ErrorMessage)
			}
		}
	}
	return answerError("the election", resp.ErrorCode, nil)
}
