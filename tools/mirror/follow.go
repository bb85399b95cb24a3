package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/settings"
)

const startAfresh = "delete the copy to have it made afresh, or promote it to keep it"

// A follower keeps the target's topics in step with the source's, and starts and stops their copying.
type follower struct {
	*mirror
	known          map[string]*topic // By the source's name.
	source, target view
	checked        bool // The target is Millrace.
	again          bool // This round has made something that the next can start on.
}

func (f *follower) round(ctx context.Context) error {
	err := f.pass(ctx)
	if f.again && err == nil {
		err = f.pass(ctx)
	}
	return err
}

func (f *follower) pass(ctx context.Context) (err error) {
	if err := f.survey(ctx); err != nil {
		return err
	}
	f.again = false
	names := f.names()
	topics := make([]*topic, len(names))
	for i, name := range names {
		if f.known[name] == nil {
			t := &topic{Pair: Pair{name, f.Prefix.Target(name)}}
			t.accepts = slices.Contains(f.AcceptLoss, t.Source) || slices.Contains(f.AcceptLoss, t.Target)
			f.known[name] = t
		}
		topics[i] = f.known[name]
		if failure := f.follow(ctx, topics[i]); failure != nil && err == nil {
			err = fmt.Errorf("topic %q: %w", name, failure)
		}
	}
	for name, t := range f.known {
		if _, kept := slices.BinarySearch(names, name); !kept {
			t.halt()
			delete(f.known, name)
		}
	}
	f.topics.Store(&topics)
	if len(topics) == 0 {
		f.hush.warn("no topic of the source matches yet", "topics", f.Topics)
	}
	return err
}

// survey looks at the target first: a topic that another mirror copies in between must not seem deleted.
func (f *follower) survey(ctx context.Context) error {
	var sourceErr, targetErr error
	f.target, targetErr = f.Target.view(ctx, func(name string) bool {
		source, ours := f.Prefix.source(name)
		return ours && f.Topics.MatchString(source)
	})
	f.targetUp.Store(targetErr == nil)
	f.source, sourceErr = f.Source.view(ctx, f.Topics.MatchString)
	f.sourceUp.Store(sourceErr == nil)
	if err := cmp.Or(targetErr, sourceErr); err != nil {
		return err
	}
	if f.source.Cluster == f.target.Cluster {
		return ErrSameCluster
	}
	if !f.checked {
		if err := f.Target.checkMillrace(ctx); err != nil {
			return err
		}
		f.checked = true
		f.Logger.Info("mirroring", "source", f.source.Cluster, "target", f.target.Cluster, "topics", f.Topics)
	}
	if f.Reached != nil {
		f.Reached()
	}
	return nil
}

// names are those of the topics to copy, and of those whose copies have outlived them.
func (f *follower) names() []string {
	names := map[string]bool{}
	for name, described := range f.source.settings {
		if !f.Prefix.loops(name, described, f.target.Cluster) {
			names[name] = true
		}
	}
	for name, described := range f.target.settings {
		origin, _ := described.Origin()
		_, exists := f.source.Topics[origin.Topic]
		if !exists && described.State() == Following && origin.Cluster == f.source.Cluster && f.Prefix.Target(origin.Topic) == name {
			names[origin.Topic] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// follow does what one topic needs. A refusal is that topic's fault, and other errors may pass.
func (f *follower) follow(ctx context.Context, t *topic) error {
	err := f.reconcile(ctx, t)
	if fault := asFault(err); fault != nil {
		return f.report(ctx, t, fault)
	}
	return err
}

func (f *follower) reconcile(ctx context.Context, t *topic) error {
	source, exists := f.source.Topics[t.Source]
	target, copied := f.target.Topics[t.Target]
	theirs, ours := f.source.settings[t.Source], f.target.settings[t.Target]
	if err := cmp.Or(source.Err, theirs.Err); err != nil {
		return fmt.Errorf("describing it at the source: %w", err)
	}
	if err := cmp.Or(target.Err, ours.Err); err != nil {
		return fmt.Errorf("describing it at the target: %w", err)
	}
	origin, _ := ours.Origin()
	switch {
	case !copied:
		t.halt()
		t.lasting = nil
		return f.create(ctx, t, source)
	case !f.descends(t):
		t.halt()
		return f.adopt(ctx, t, source)
	case ours.State() != Following:
		f.retire(t)
		return nil
	case !exists:
		t.halt()
		return faultf(Deleted, "the source no longer has %q, or hides it from this user; its copy is kept, to promote or delete", t.Source)
	case origin.ID != source.ID:
		t.halt()
		return faultf(Recreated, "the source's %q has id %s, but %s was copied; %s", t.Source, source.ID, origin.ID, startAfresh)
	}
	return f.keepUp(ctx, t, source, target)
}

// descends reports whether the target's topic was made from one of the source's of this name.
func (f *follower) descends(t *topic) bool {
	origin, ok := f.target.settings[t.Target].Origin()
	return ok && origin.Cluster == f.source.Cluster && origin.Topic == t.Source
}

func (f *follower) retire(t *topic) {
	t.halt()
	t.fault.Store(nil)
	if !t.promoted {
		f.Logger.Info("the copy is promoted, and no longer follows", "topic", t.Target)
	}
	t.promoted, t.lasting = true, nil
}

func (f *follower) keepUp(ctx context.Context, t *topic, source, target Topic) error {
	t.promoted = false
	if t.recall(f.target.settings[t.Target].Fault()); t.lasting.Stops() {
		t.halt()
		return t.lasting
	}
	r := f.start(t, source, target)
	err := f.Target.alter(ctx, t.Target, edits(f.carry(t), f.target.settings[t.Target]))
	if err == nil && len(source.Partitions) > len(target.Partitions) {
		err = f.widen(ctx, t, len(source.Partitions))
	}
	if err != nil {
		return fmt.Errorf("changing it at the target: %w", err)
	}
	fault, sure := r.verdict()
	if fault = cmp.Or(fault, t.lasting); fault == nil && !sure {
		t.fault.Store(f.target.settings[t.Target].Fault())
		return nil
	}
	return f.report(ctx, t, fault)
}

// recall settles the lasting fault, from what the partitions have raised and what the target has stored.
func (t *topic) recall(stored *Fault) {
	switch {
	case stored != nil && stored.Cause == Tombstones && t.accepts:
	case stored != nil && (stored.Cause == Diverged || stored.Cause == Tombstones && !t.lasting.Stops()):
		t.lasting, t.noted = stored, true
	case stored == nil && t.noted:
		t.lasting, t.noted = nil, false
	}
	if r := t.run.Load(); r != nil {
		if raised := r.raised.Swap(nil); raised != nil && (t.lasting == nil || raised.Stops()) {
			t.lasting, t.noted, t.accepts = raised, false, false
		}
	}
}

// start sees to it that every partition that both sides have is being copied.
func (f *follower) start(t *topic, source, target Topic) *run {
	r := t.run.Load()
	if r == nil || r.sourceID != source.ID || r.targetID != target.ID {
		t.halt()
		r = &run{topic: t, sourceID: source.ID, targetID: target.ID, trimmed: f.target.settings[t.Target].Values[TrimmedSetting]}
		r.ctx, r.stop = context.WithCancel(f.life)
		t.run.Store(r)
		f.Logger.Info("following", "topic", t.Source, "as", t.Target, "partitions", len(source.Partitions))
	}
	r.learnPolicy(f.source.settings[t.Source])
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := len(r.partitions); i < min(len(source.Partitions), len(target.Partitions)); i++ {
		p := &partition{mirror: f.mirror, run: r, index: int32(i), state: progress{accepts: t.accepts, epoch: -1}}
		r.partitions = append(r.partitions, p)
		f.running.Go(p.copy)
	}
	return r
}

// report logs a change of fault, and stores it on the topic if that is this mirror's to change.
func (f *follower) report(ctx context.Context, t *topic, fault *Fault) error {
	if was := t.fault.Swap(fault); fault != nil && (was == nil || was.Cause != fault.Cause) {
		f.Logger.Error("a topic needs attention", "topic", t.Target, "cause", string(fault.Cause), "detail", fault.Message)
	} else if fault == nil && was != nil {
		f.Logger.Info("the fault is cleared", "topic", t.Target)
	}
	ours := f.target.settings[t.Target]
	stored := ours.Fault()
	switch {
	case !f.descends(t) || ours.State() != Following:
		return nil
	case fault == nil && stored == nil:
		t.accepts = false
		return nil
	case fault == nil:
		return f.Target.alter(ctx, t.Target, []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: FaultSetting}})
	case stored != nil && (stored.Cause == fault.Cause || stored.Cause == Diverged):
		return nil
	}
	return f.Target.alter(ctx, t.Target, []kadm.AlterConfig{{Op: kadm.SetConfig, Name: FaultSetting, Value: new(fault.Error())}})
}

func (f *follower) carry(t *topic) map[string]string {
	values, refused := carried(f.source.settings[t.Source])
	if len(refused) > 0 && !slices.Equal(refused, t.unknown) {
		f.Logger.Warn("Millrace does not take these settings, so they are not copied", "topic", t.Source, "settings", strings.Join(refused, ","))
	}
	t.unknown = refused
	return values
}

// birthSettings are those with which a topic becomes a copy.
func (f *follower) birthSettings(ctx context.Context, t *topic, source Topic) (map[string]string, error) {
	starts, err := f.Source.Admin.ListStartOffsets(ctx, t.Source)
	trimmed, unknown := trimmedPartitions(starts, source)
	if err = cmp.Or(err, unknown); err != nil {
		return nil, fmt.Errorf("listing its offsets at the source: %w", err)
	}
	values := f.carry(t)
	values[SourceSetting], values[StateSetting] = Origin{f.source.Cluster, source.ID, t.Source}.String(), Following
	if list := strings.Join(trimmed, ","); len(list) > settings.MaxValueBytes {
		values[TrimmedSetting] = "*"
	} else if list != "" {
		values[TrimmedSetting] = list
	}
	return values, nil
}

// trimmedPartitions fails unless it knows every start, since a guess could later excuse a loss.
func trimmedPartitions(starts kadm.ListedOffsets, source Topic) (trimmed []string, _ error) {
	for i := range source.Partitions {
		start, ok := listed(starts, source.Name, int32(i))
		if !ok {
			return nil, cmp.Or(starts.Error(), error(kerr.LeaderNotAvailable))
		}
		if start > 0 {
			trimmed = append(trimmed, fmt.Sprintf("%d:%d", i, start))
		}
	}
	return trimmed, nil
}

func (f *follower) create(ctx context.Context, t *topic, source Topic) error {
	values, err := f.birthSettings(ctx, t, source)
	if err != nil {
		return err
	}
	configs := map[string]*string{}
	for name, value := range values {
		configs[name] = &value
	}
	created, err := f.Target.Admin.CreateTopic(ctx, int32(len(source.Partitions)), -1, configs, t.Target)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("creating %q at the target: %w", t.Target, explained(err, created.ErrMessage))
	}
	f.again = true
	return nil
}

// adopt takes over an ordinary topic to which nothing was ever written, as when someone has placed its replicas beforehand.
func (f *follower) adopt(ctx context.Context, t *topic, source Topic) error {
	ours, width := f.target.settings[t.Target], len(f.target.Topics[t.Target].Partitions)
	if ours.State() != "" {
		return faultf(Occupied, "the target's %q is a copy of %s; use a --prefix, or delete it", t.Target, ours.Values[SourceSetting])
	}
	if width > len(source.Partitions) {
		return faultf(Occupied, "the target's %q has %d partitions, and the source's %d; use a --prefix, or delete it", t.Target, width, len(source.Partitions))
	}
	ends, err := f.Target.Admin.ListEndOffsets(ctx, t.Target)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return fmt.Errorf("listing its offsets at the target: %w", err)
	}
	for _, end := range ends[t.Target] {
		if end.Offset > 0 {
			return faultf(Occupied, `the target's %q holds other data; use a --prefix, delete it, or if it was once the source, run "millrace mirror failback"`, t.Target)
		}
	}
	values, err := f.birthSettings(ctx, t, source)
	if err != nil {
		return err
	}
	f.again = true
	return f.Target.alter(ctx, t.Target, edits(values, ours))
}

func (f *follower) widen(ctx context.Context, t *topic, partitions int) error {
	answers, err := f.Target.Admin.UpdatePartitions(ctx, partitions, t.Target)
	answer := answers[t.Target]
	if f.again = true; err != nil || errors.Is(answer.Err, kerr.InvalidPartitions) { // Another mirror was first.
		return err
	}
	return explained(answer.Err, answer.ErrMessage)
}
