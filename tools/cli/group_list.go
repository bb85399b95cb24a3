package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

var (
	groupStates    = []string{"Empty", "Stable", "PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling", "NotReady", "Dead"}
	groupProtocols = []string{classicProtocol, consumerProtocol, "share", "streams"}
)

// A groupFilter passes the groups that meet all of its parts that are not empty.
type groupFilter struct {
	states, protocols []string
	topic             string
}

type groupSummary struct {
	Group    string `json:"group"`
	State    string `json:"state"`
	Protocol string `json:"protocol"`
	Members  *int   `json:"members"` // Nil for share and streams groups.
}

func groupListCommand(s *shared) *cobra.Command {
	var f groupFilter
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List groups",
		Example: "  millrace group list\n  millrace group list --topic orders --state stable",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringSliceVar(&f.states, "state", nil, "only groups in these `STATES`, such as stable or empty")
	cmd.Flags().StringSliceVar(&f.protocols, "protocol", nil, "only groups with these `PROTOCOLS`: classic or consumer")
	cmd.Flags().StringVar(&f.topic, "topic", "", "only groups with offsets or assignments in `TOPIC`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := cmp.Or(allAmong("state", f.states, groupStates), allAmong("protocol", f.protocols, groupProtocols)); err != nil {
			return err
		}
		summaries, err := ask(cmd.Context(), s, f.list)
		if err != nil {
			return err
		}
		rows := table{{"GROUP", "STATE", "PROTOCOL", "MEMBERS"}}
		for _, g := range summaries {
			rows = append(rows, []string{clipped(g.Group), g.State, g.Protocol, optional(g.Members)})
		}
		return s.print(cmd, summaries, rows)
	}
	return cmd
}

func allAmong(flag string, words, known []string) error {
	for _, word := range words {
		if !among(word, known) {
			return fmt.Errorf("--%s: %q is not one of %s", flag, word, strings.Join(known, ", "))
		}
	}
	return nil
}

// among ignores case, and finds any word in an empty list.
func among(word string, list []string) bool {
	return len(list) == 0 || slices.ContainsFunc(list, func(w string) bool { return strings.EqualFold(w, word) })
}

// list filters here, because older brokers ignore a request's filters.
func (f *groupFilter) list(ctx context.Context, c *cluster) ([]groupSummary, error) {
	listed, err := c.admin.ListGroups(ctx)
	if err != nil {
		return nil, refused("the list of groups", err, "")
	}
	summaries := []groupSummary{}
	for names := range slices.Chunk(listed.Groups(), groupsPerRequest) {
		described, err := c.lookUpGroups(ctx, names)
		if err != nil {
			return nil, err
		}
		var commits kadm.FetchOffsetsResponses
		if f.topic != "" {
			commits = c.admin.FetchManyOffsets(ctx, names...)
		}
		for _, name := range names {
			s := summarize(listed[name], described)
			if s.Members != nil && commits[name].Err != nil {
				return nil, groupError(name, commits[name].Err, "")
			}
			if among(s.State, f.states) && among(s.Protocol, f.protocols) && f.reads(described[name], commits[name].Fetched) {
				summaries = append(summaries, s)
			}
		}
	}
	return summaries, nil
}

func summarize(l kadm.ListedGroup, described map[string]group) groupSummary {
	if g, ok := described[l.Group]; ok {
		return groupSummary{g.Name, g.State, g.Protocol, new(len(g.Members))}
	}
	return groupSummary{l.Group, l.State, cmp.Or(strings.ToLower(l.GroupType), classicProtocol), nil}
}

func (f *groupFilter) reads(g group, commits kadm.OffsetResponses) bool {
	return f.topic == "" || len(commits[f.topic]) > 0 ||
		slices.ContainsFunc(g.Members, func(m member) bool { return len(m.Assignment[f.topic]) > 0 })
}
