package handover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/broker/wire/mirrorwire"
	"millrace/coordinator/settings"
	"millrace/tools/mirror"
)

const (
	retryPause = 50 * time.Millisecond
	workers    = 8 // The partitions that are read or written at once.
)

// Sites are a mirror's two clusters, and the topics in question.
type Sites struct {
	Source *Site // Nil if it is gone.
	Target *Site
	Topics *regexp.Regexp // Of the names at the source.
	Prefix mirror.Prefix
}

// A Site is a side whose requests outlast a failover.
type Site struct {
	*mirror.Side
	Patience time.Duration // For one answer, with its retries.
}

func (s Sites) mirrorConfig() mirror.Config {
	return mirror.Config{Source: s.Source.Side, Target: s.Target.Side, Topics: s.Topics, Prefix: s.Prefix}
}

func ask[T any](ctx context.Context, s *Site, request func(context.Context) (T, error)) (T, error) {
	return persist(ctx, "the "+s.Name, s.Patience, request)
}

// persist repeats a request while it fails for a reason that may pass.
func persist[T any](parent context.Context, who string, patience time.Duration, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(parent, patience)
	defer cancel()
	var previous error
	for {
		answer, err := request(ctx)
		switch {
		case err == nil:
			return answer, nil
		case parent.Err() != nil:
			return answer, context.Cause(parent)
		case ctx.Err() != nil:
			return answer, fmt.Errorf("%s gave no usable answer within %s: %w", who, patience, cmp.Or(previous, err))
		case !mayPass(err):
			return answer, fmt.Errorf("%s: %w", who, err)
		}
		previous = err
		_ = pause(ctx) // The next try fails if the time is up.
	}
}

// errNotYet asks for another try.
var errNotYet = errors.New("the leader is not ready")

func mayPass(err error) bool {
	if code, answered := errors.AsType[*kerr.Error](err); answered {
		return code.Retriable || code == mirrorwire.ErrState // A leader hears of a new state a little late.
	}
	_, broken := errors.AsType[net.Error](err)
	return broken || kgo.IsRetryableBrokerErr(err) || errors.Is(err, errNotYet)
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(retryPause):
		return nil
	}
}

// inParallel stops at the first error.
func inParallel[T any](ctx context.Context, items []T, work func(context.Context, T) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var running sync.WaitGroup
	slots := make(chan struct{}, workers)
	for _, item := range items {
		if slots <- struct{}{}; ctx.Err() != nil {
			break
		}
		running.Go(func() {
			if err := work(ctx, item); err != nil {
				cancel(err)
			}
			<-slots
		})
	}
	running.Wait()
	return context.Cause(ctx)
}

// A topic is one on some site.
type topic struct {
	mirror.Topic
	values settings.Values
	origin settings.MirrorSource // Zero unless it is or was a copy.
	fault  *mirror.Fault
}

func (t topic) state() settings.MirrorState { return t.values.MirrorState() }
func (t topic) stopped() bool               { return t.fault != nil && t.fault.Stops() }
func (t topic) compacted() bool             { return strings.Contains(t.values["cleanup.policy"], "compact") }

// A survey is some of a site's topics.
type survey struct {
	cluster string
	topics  map[string]topic
}

func (s survey) sorted() []topic {
	return slices.SortedFunc(maps.Values(s.topics), func(a, b topic) int { return strings.Compare(a.Name, b.Name) })
}

// isOriginOf reports whether this site has the very topic of which t is a copy.
func (s survey) isOriginOf(t topic) bool {
	original, ok := s.topics[t.origin.Topic]
	return ok && s.cluster == t.origin.ClusterID && original.ID == t.origin.TopicID
}

func (s *Site) survey(ctx context.Context, wanted func(name string) bool) (survey, error) {
	return ask(ctx, s, func(ctx context.Context) (survey, error) {
		layout, err := s.Layout(ctx)
		if err != nil {
			return survey{}, err
		}
		maps.DeleteFunc(layout.Topics, func(name string, t mirror.Topic) bool { return t.Internal || !wanted(name) })
		all, err := s.Settings(ctx, slices.Collect(maps.Keys(layout.Topics))...)
		found := survey{layout.Cluster, map[string]topic{}}
		for name, described := range all {
			if err := cmp.Or(layout.Topics[name].Err, described.Err); err != nil {
				return survey{}, fmt.Errorf("topic %q: %w", name, err)
			}
			origin, _ := settings.ParseMirrorSource(described.Values[settings.MirrorSourceName])
			found.topics[name] = topic{layout.Topics[name], described.Values, origin, described.Fault()}
		}
		return found, err
	})
}

// originals are the source's selected topics.
func (s Sites) originals(ctx context.Context) (survey, error) {
	return s.Source.survey(ctx, s.Topics.MatchString)
}

// namesakes are the target's topics with the names that copies would have.
func (s Sites) namesakes(ctx context.Context) (survey, error) {
	return s.Target.survey(ctx, func(name string) bool {
		original, prefixed := strings.CutPrefix(name, s.Prefix.Target(""))
		return prefixed && s.Topics.MatchString(original)
	})
}

func (s survey) copies() []topic {
	return slices.DeleteFunc(s.sorted(), func(t topic) bool { return t.origin.Topic == "" })
}

// ErrNoCopies says that the selection is empty.
var ErrNoCopies = errors.New("the target has no mirrored topic that matches; check --topics and --prefix")

// setState makes one change to each topic's settings. The empty state ends all that a mirror has noted, but the origin.
func (s *Site) setState(ctx context.Context, state settings.MirrorState, topics []topic, more ...kadm.AlterConfig) error {
	changes := []kadm.AlterConfig{{Name: settings.MirrorStateName, Value: new(string(state))}}
	if state == settings.NotMirrored {
		changes = []kadm.AlterConfig{unset(settings.MirrorStateName), unset(settings.MirrorFaultName), unset(mirror.TrimmedSetting)}
	}
	if len(topics) == 0 {
		return nil
	}
	_, err := ask(ctx, s, func(ctx context.Context) (kadm.AlterConfigsResponses, error) {
		answers, err := s.Admin.AlterTopicConfigs(ctx, append(changes, more...), names(topics)...)
		for _, a := range answers {
			if a.Err != nil {
				return nil, fmt.Errorf("cannot set the %s of %q: %w %s", settings.MirrorStateName, a.Name, a.Err, a.ErrMessage)
			}
		}
		return answers, err
	})
	return err
}

func unset(name string) kadm.AlterConfig { return kadm.AlterConfig{Op: kadm.DeleteConfig, Name: name} }

func names(topics []topic) []string {
	list := make([]string, len(topics))
	for i, t := range topics {
		list[i] = t.Name
	}
	return list
}
