package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/settings"
)

const minThrottle = 1 << 10

var (
	// clusterResource holds the settings that are stored for every broker.
	clusterResource = resource{kind: kmsg.ConfigResourceTypeBroker, noun: "the cluster"}
	throttleKeys    = []string{"leader.replication.throttled.rate", "follower.replication.throttled.rate"}
)

// A throttle is a flag that holds bytes a second. Zero lifts the limit.
type throttle struct {
	given bool
	rate  int64
}

func (t *throttle) Type() string   { return "rate" }
func (t *throttle) String() string { return "" }

func (t *throttle) Set(text string) (err error) {
	if *t = (throttle{given: true}); strings.EqualFold(text, "default") {
		return nil
	}
	if t.rate, err = settings.ParseSize(strings.TrimSuffix(text, "/s")); err == nil && t.rate < minThrottle {
		return errors.New(`give at least 1KiB a second, or "default"`)
	}
	return err
}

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
