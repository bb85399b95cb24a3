package cli

import (
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	// clusterResource holds the settings that are stored for every broker.
	clusterResource = resource{kind: kmsg.ConfigResourceTypeBroker, noun: "the cluster"}
	throttleKeys    = []string{"leader.replication.throttled.rate", "follower.replication.throttled.rate"}
)

// throttle returns the rate that is stored in the cluster, if one is.
func (v *survey) throttle(ctx context.Context) (least *int64, _ error) {
	stored, err := describeSettings(ctx, v.source, clusterResource)
	for _, key := range throttleKeys {
		if rate, err := strconv.ParseInt(stored.value(key), 10, 64); err == nil && (least == nil || rate < *least) {
			least = &rate
		}
	}
	return least, err
}

// setThrottle removes the stored rate if the new one is zero.
func (v *survey) setThrottle(ctx context.Context, rate int64) error {
	change := settingsChange{values: newSettings{}}
	for _, key := range throttleKeys {
		if change.values[key] = nil; rate > 0 {
			change.values[key] = new(decimal(rate))
		}
	}
	return change.send(ctx, v.source, clusterResource, false)
}
