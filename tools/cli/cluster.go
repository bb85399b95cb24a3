package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// maxNamed bounds the partitions that one message names.
const maxNamed = 10

func clusterCommand() *cobra.Command {
	s := new(shared)
	cmd := commandGroup("cluster", "Inspect, grow, shrink, upgrade and recover a cluster",
		clusterStatusCommand(s), clusterJoinCommand(s), clusterRebalanceCommand(s), clusterDecommissionCommand(s),
		clusterCanStopCommand(s), clusterElectCommand(s), clusterUpgradeCommand(s), clusterRecoverCommand(s))
	s.declareWithTimeout(cmd)
	return cmd
}

// parseNodeIDs reads a command's arguments, and sorts them.
func parseNodeIDs(cmd *cobra.Command, args []string) ([]int32, error) {
	if len(args) == 0 {
		return nil, usageError(cmd, errors.New("name a node by its id"))
	}
	var ids []int32
	for text := range strings.SplitSeq(strings.Join(args, ","), ",") {
		id, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%q is not a node's id; \"millrace cluster status\" lists them", text)
		}
		ids = append(ids, int32(id))
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// checkTopicFlag keeps an empty --topic, as from an unset shell variable, from meaning every topic.
func checkTopicFlag(cmd *cobra.Command, topics []string) error {
	if cmd.Flags().Changed("topic") && len(topics) == 0 || slices.Contains(topics, "") {
		return errors.New("--topic is empty; name a topic, or leave the flag out to mean all")
	}
	return nil
}

// nodesNamed writes "node 1" or "nodes 1,2".
func nodesNamed(ids []int32) string {
	if len(ids) == 1 {
		return "node " + nodeList(ids)
	}
	return "nodes " + nodeList(ids)
}

// without returns a copy of ids that lacks the unwanted ones.
func without(ids, unwanted []int32) []int32 {
	return slices.DeleteFunc(append([]int32{}, ids...), func(id int32) bool { return slices.Contains(unwanted, id) })
}

// abridged writes a heading and the first of its items, a line each.
func abridged(heading string, items []string) string {
	lines := append([]string{heading}, items[:min(len(items), maxNamed)]...)
	if more := len(items) - maxNamed; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}
