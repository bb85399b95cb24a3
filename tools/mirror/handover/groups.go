package handover

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/engine/batch"
)

// lowerCommits takes every group's offsets down to the limits. One that stayed above a log's end
// would skip what is written there next.
func (s *Site) lowerCommits(ctx context.Context, limits map[partitionKey]batch.Offset) error {
	groups, err := ask(ctx, s, func(ctx context.Context) (kadm.ListedGroups, error) { return s.Admin.ListGroups(ctx) })
	if err != nil {
		return err
	}
	return inParallel(ctx, groups.Groups(), func(ctx context.Context, group string) error {
		_, err := ask(ctx, s, func(ctx context.Context) (kadm.Offsets, error) {
			committed, err := s.Admin.FetchOffsets(ctx, group)
			var lowered kadm.Offsets
			committed.Each(func(o kadm.OffsetResponse) {
				if limit, ok := limits[partitionKey{o.Topic, o.Partition}]; ok && o.At > int64(limit) {
					lowered.Add(kadm.Offset{Topic: o.Topic, Partition: o.Partition, At: int64(limit), LeaderEpoch: -1, Metadata: o.Metadata})
				}
			})
			if err != nil || len(lowered) == 0 {
				return nil, err
			}
			return lowered, s.Admin.CommitAllOffsets(ctx, group, lowered)
		})
		if err != nil {
			return fmt.Errorf("cannot keep the offsets of group %.255q within the log; stop its members at the %s, and run this again: %w", group, s.Name, err)
		}
		return nil
	})
}
