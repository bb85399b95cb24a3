package cli

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const formatFeature = "millrace.format"

// formats are the versions of the cluster's format that a node can run, and the
// one that it knows to be active.
type formats struct {
	Min    int16 `json:"min"`
	Max    int16 `json:"max"`
	active int16
}

// formatsOf is nil for a broker that is not Millrace.
func formatsOf(resp *kmsg.ApiVersionsResponse) *formats {
	var f formats
	for _, feature := range resp.SupportedFeatures {
		if feature.Name == formatFeature {
			f.Min, f.Max = feature.MinVersion, feature.MaxVersion
		}
	}
	for _, feature := range resp.FinalizedFeatures {
		if feature.Name == formatFeature {
			f.active = feature.MaxVersionLevel
		}
	}
	if f.active == 0 {
		return nil
	}
	return &f
}

// activeFormat needs a roll call first.
func (v *survey) activeFormat() (active *int16) {
	for _, n := range v.nodes {
		if n.formats != nil && (active == nil || n.formats.active > *active) {
			active = &n.formats.active
		}
	}
	return active
}

type upgrade struct {
	Format int16 `json:"format"`
	// Possible is the newest format that every node is known to run.
	Possible int16         `json:"possible"`
	Nodes    []nodeFormats `json:"nodes"`

	absent, behind []int32
}

type nodeFormats struct {
	*node
	Formats *formats `json:"formats"`
}

func clusterUpgradeCommand(s *shared) *cobra.Command {
	member := func(name, short string, work func(context.Context, *survey) (upgrade, error)) *cobra.Command {
		return &cobra.Command{Use: name, Short: short, Example: "  millrace cluster upgrade " + name, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			u, err := ask(cmd.Context(), s, surveyed(work))
			if err != nil {
				return err
			}
			return s.print(cmd, u, u.rows())
		}}
	}
	return commandGroup("upgrade", "Follow and finish a rolling upgrade",
		member("status", "Show the active format, and those that each node can run", upgradeStatus),
		member("finalize", "Activate the newest format that every node can run; older binaries can then no longer start", finalizeUpgrade))
}

func upgradeStatus(ctx context.Context, v *survey) (upgrade, error) {
	v.callRoll(ctx)
	return v.upgrade()
}

func (v *survey) upgrade() (upgrade, error) {
	active := v.activeFormat()
	if active == nil {
		return upgrade{}, errors.New("no node has the feature " + formatFeature + "; this command is for Millrace clusters")
	}
	u, newest := upgrade{Format: *active, Possible: math.MaxInt16}, *active
	for _, n := range v.nodes {
		u.Nodes = append(u.Nodes, nodeFormats{n, n.formats})
		if n.formats == nil {
			u.absent, u.Possible = append(u.absent, n.ID), u.Format
		} else {
			u.Possible, newest = min(u.Possible, n.formats.Max), max(newest, n.formats.Max)
		}
	}
	for _, n := range v.nodes {
		if n.formats != nil && n.formats.Max < newest {
			u.behind = append(u.behind, n.ID)
		}
	}
	return u, nil
}

// obstacle says why the upgrade cannot be finalized, if it cannot.
func (u upgrade) obstacle() string {
	switch {
	case len(u.absent) > 0:
		return "start or decommission " + nodesNamed(u.absent) + ", whose formats are not known"
	case len(u.behind) > 0 && u.Possible == u.Format:
		return "restart " + nodesNamed(u.behind) + " with the newer binary"
	default:
		return ""
	}
}

func finalizeUpgrade(ctx context.Context, v *survey) (upgrade, error) {
	u, err := upgradeStatus(ctx, v)
	if err == nil && u.obstacle() != "" {
		err = fmt.Errorf("format %d stays active; first %s", u.Format, u.obstacle())
	}
	if err != nil {
		return u, err
	}
	req := kmsg.NewPtrUpdateFeaturesRequest()
	req.FeatureUpdates = []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: formatFeature, MaxVersionLevel: u.Possible, UpgradeType: 1}}
	resp, err := req.RequestWith(ctx, v.source)
	if err != nil {
		return u, err
	}
	if len(resp.Results) == 1 && resp.ErrorCode == 0 { // Before version 2.
		resp.ErrorCode, resp.ErrorMessage = resp.Results[0].ErrorCode, resp.Results[0].ErrorMessage
	}
	u.Format = u.Possible
	return u, answerError("format "+decimal(u.Format), resp.ErrorCode, resp.ErrorMessage)
}

func (u upgrade) rows() table {
	next := "nothing to finalize"
	if obstacle := u.obstacle(); obstacle != "" {
		next = obstacle
	} else if u.Possible > u.Format {
		next = fmt.Sprintf("\"millrace cluster upgrade finalize\" activates format %d; until then you can roll back", u.Possible)
	}
	rows := table{{"format:", decimal(u.Format)}, {"next:", next}, {}, {"NODE", "STATE", "OLDEST", "NEWEST"}}
	for _, n := range u.Nodes {
		oldest, newest := "-", "-"
		if n.Formats != nil {
			oldest, newest = decimal(n.Formats.Min), decimal(n.Formats.Max)
		}
		rows = append(rows, []string{decimal(n.ID), n.State, oldest, newest})
	}
	return rows
}
