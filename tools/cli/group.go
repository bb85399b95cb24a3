package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

const maxFreeNameBytes = math.MaxInt16

func groupCommand() *cobra.Command {
	s := new(shared)
	cmd := commandGroup("group", "Inspect, reset, configure and delete consumer groups",
		groupListCommand(s), groupDescribeCommand(s), groupResetCommand(s),
		groupSettingsCommand(s), groupAlterCommand(s), groupDeleteCommand(s))
	cmd.Aliases = []string{"groups"}
	s.declareWithTimeout(cmd)
	return cmd
}

func checkGroupName(name string) error { return checkFreeName("a group's name", name) }

// checkFreeName takes control characters, because brokers do: a group or a
// transactional id that has them must be within reach.
func checkFreeName(what, name string) error {
	if name == "" || len(name) > maxFreeNameBytes {
		return fmt.Errorf("%s has 1 to %d bytes, not %d", what, maxFreeNameBytes, len(name))
	}
	if !utf8.ValidString(name) {
		return fmt.Errorf("%s is UTF-8, and %.60q is not", what, name)
	}
	return nil
}

// A groupOutcome is what a command that changes groups did to one of them.
type groupOutcome struct {
	Group    string      `json:"group"`
	Status   string      `json:"status"`
	Topic    string      `json:"topic,omitempty"`
	Offsets  int         `json:"offsets,omitempty"`
	Settings newSettings `json:"settings,omitempty"`
}

func (o groupOutcome) rows() table {
	if o.Topic != "" {
		return table{{fmt.Sprintf("%s %s of %s in %s", o.Status, counted(o.Offsets, "offset"), o.Group, o.Topic)}}
	}
	return append(table{{o.Status + " " + o.Group}}, o.Settings.rows()...)
}

func groupSettingsCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "settings GROUP",
		Short:   "Show a group's settings",
		Example: "  millrace group settings billing",
		Args:    groupArguments,
	}
	all := cmd.Flags().Bool("all", false, "show every setting in the table, also the defaults of share and streams groups")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		described, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) (describedSettings, error) {
			return c.settingsOf(ctx, groupResource(args[0]))
		})
		if err != nil {
			return err
		}
		shown := slices.DeleteFunc(slices.Clone(described), func(d settingDescription) bool {
			return !*all && d.Source == "default" && !strings.HasPrefix(d.Key, "consumer.")
		})
		return s.print(cmd, described, shown.rows())
	}
	return cmd
}

func groupAlterCommand(s *shared) *cobra.Command {
	var change settingsChange
	cmd := &cobra.Command{
		Use:     "alter GROUP...",
		Short:   "Change groups' settings, also before they exist",
		Example: "  millrace group alter billing --config consumer.session.timeout.ms=50s",
		Args:    groupArguments,
	}
	change.declare(cmd)
	cmd.MarkFlagsOneRequired("config", "delete-config")
	alter := func(ctx context.Context, c *cluster, name string) (groupOutcome, error) {
		if err := change.checkResets(ctx, c, groupResource(name)); err != nil {
			return groupOutcome{}, err
		}
		return groupOutcome{Group: name, Status: "altered", Settings: change.values}, change.send(ctx, c.client, groupResource(name), false)
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if err := change.parse(); err != nil {
			return err
		}
		return changeEach(cmd, s, names, alter)
	}
	return cmd
}

func groupDeleteCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete GROUP...",
		Short:   "Delete groups, or their offsets in one topic",
		Example: "  millrace group delete billing\n  millrace group delete billing --topic orders --yes",
		Args:    groupArguments,
	}
	topic := cmd.Flags().String("topic", "", "keep the group, and delete only its offsets in `TOPIC`")
	declareYes(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		remove := deleteGroup
		if cmd.Flags().Changed("topic") {
			if err := checkTopicName(*topic); err != nil {
				return err
			}
			remove = func(ctx context.Context, c *cluster, name string) (groupOutcome, error) {
				return deleteOffsets(ctx, c, name, *topic)
			}
		}
		loss := func(ctx context.Context, c *cluster, name string) (string, error) {
			return c.groupLoss(ctx, name, *topic)
		}
		if err := confirmEach(cmd, s, names, loss); err != nil {
			return err
		}
		return changeEach(cmd, s, names, remove)
	}
	return cmd
}

// groupLoss is that of deleting a group's offsets in a topic or, without one, the group.
func (c *cluster) groupLoss(ctx context.Context, name, topic string) (string, error) {
	if _, err := c.lookUpGroup(ctx, name); err != nil {
		return "", err
	}
	commits, err := c.commitsOf(ctx, name)
	if topic != "" {
		return fmt.Sprintf("this deletes %s of %v in topic %q, so its consumers lose their place there", counted(len(commits[topic]), "offset"), groupResource(name), topic), err
	}
	return fmt.Sprintf("this deletes %v and its %s in %s, so its consumers lose their place", groupResource(name), counted(len(commits.Sorted()), "offset"), counted(len(commits), "topic")), err
}

func deleteGroup(ctx context.Context, c *cluster, name string) (groupOutcome, error) {
	_, err := c.admin.DeleteGroup(ctx, name)
	return groupOutcome{Group: name, Status: "deleted"}, c.blameMembers(ctx, name, err)
}

func deleteOffsets(ctx context.Context, c *cluster, name, topic string) (groupOutcome, error) {
	if _, err := c.lookUpGroup(ctx, name); err != nil {
		return groupOutcome{}, err
	}
	commits, err := c.commitsOf(ctx, name)
	if err != nil {
		return groupOutcome{}, err
	}
	partitions := commits.TopicsSet()[topic]
	if len(partitions) == 0 {
		return groupOutcome{}, groupError(name, kerr.UnknownTopicOrPartition, fmt.Sprintf("it has no offsets in topic %q", topic))
	}
	resps, err := c.admin.DeleteOffsets(ctx, name, kadm.TopicsSet{topic: partitions})
	return groupOutcome{Group: name, Status: "deleted", Topic: topic, Offsets: len(partitions)},
		c.blameMembers(ctx, name, cmp.Or(err, resps.Error()))
}

// inUse are the codes with which a broker refuses to change a group under its members.
var inUse = []*kerr.Error{
	kerr.NonEmptyGroup, kerr.GroupSubscribedToTopic,
	kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.StaleMemberEpoch,
}

// blameMembers explains a refused change, and names the members if they caused it.
func (c *cluster) blameMembers(ctx context.Context, name string, err error) error {
	if code, ok := errors.AsType[*kerr.Error](err); !ok || !slices.Contains(inUse, code) {
		return groupError(name, err, "")
	}
	if g, lookUpErr := c.lookUpGroup(ctx, name); lookUpErr == nil && len(g.Members) > 0 {
		return groupError(name, err, g.stopFirst())
	}
	return groupError(name, err, "it had members a moment ago; try again")
}
