package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"millrace/tools/cli/display"
)

type groupDescription struct {
	group
	Partitions []*partitionLag `json:"partitions"`
}

func groupDescribeCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe GROUP",
		Short:   "Show a group's members, assignments and lag",
		Example: "  millrace group describe billing\n  millrace group describe billing --output json",
		Args:    groupArguments,
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) (groupDescription, error) {
			return c.describeGroup(ctx, args[0])
		})
		if err = cmp.Or(err, context.Cause(cmd.Context())); err != nil {
			return err
		}
		return s.print(cmd, d, d.rows())
	}
	return cmd
}

func (c *cluster) describeGroup(ctx context.Context, name string) (groupDescription, error) {
	g, err := c.lookUpGroup(ctx, name)
	if err != nil {
		return groupDescription{}, err
	}
	commits, err := c.commitsOf(ctx, name) // Before the ends, which then cannot lie below them.
	if err != nil {
		return groupDescription{}, err
	}
	d := groupDescription{g, partitionsOf(g, commits)}
	c.measureLag(ctx, d.Partitions)
	return d, nil
}

func (d groupDescription) rows() table {
	protocol := d.Protocol
	if d.ProtocolType != "" && d.ProtocolType != "consumer" {
		protocol += " (" + d.ProtocolType + ")"
	}
	rows := table{
		{"group:", d.Name}, {"state:", d.State}, {"protocol:", protocol}, {"assignor:", cmp.Or(d.Assignor, "-")},
		{"coordinator:", decimal(d.Coordinator)}, {"members:", decimal(len(d.Members))}, {"lag:", d.totalLag()},
	}
	if len(d.Members) > 0 {
		rows = append(rows, nil, []string{"MEMBER", "CLIENT", "HOST", "INSTANCE", "ASSIGNMENT"})
	}
	for _, m := range d.Members {
		rows = append(rows, []string{clipped(m.ID), cmp.Or(clipped(m.Client), "-"), m.Host, optionalName(m.Instance), cmp.Or(m.Assignment.String(), "-")})
	}
	if len(d.Partitions) > 0 {
		rows = append(rows, nil, []string{"TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "SECONDS", "MEMBER", "NOTE"})
	}
	for _, p := range d.Partitions {
		rows = append(rows, []string{
			clipped(p.Topic), decimal(p.Partition), optional(p.Committed), optional(p.End), optional(p.Lag),
			optional(p.LagSeconds), optionalName(p.Member), cmp.Or(p.Error, p.Note, "-"),
		})
	}
	return rows
}

func (d groupDescription) totalLag() string {
	var records, seconds, unknown int64
	for _, p := range d.Partitions {
		records += *cmp.Or(p.Lag, new(int64))
		seconds = max(seconds, *cmp.Or(p.LagSeconds, new(int64)))
		if p.Error != "" {
			unknown++
		}
	}
	text := counted(records, "record")
	if seconds > 0 {
		text += ", up to " + display.Millis(seconds*time.Second.Milliseconds()) + " old"
	}
	if unknown > 0 {
		text += "; " + counted(unknown, "partition") + " could not be read"
	}
	return text
}
