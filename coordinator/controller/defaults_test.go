package controller

import (
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

func setOn(broker, name, value string) AlterSettings {
	return AlterSettings{Resource: Resource{BrokerResource, broker}, Edits: []settings.Edit{{Name: name, Value: &value}}}
}

func (p testPlanner) wantDefaults(factor, minInSync string) {
	p.t.Helper()
	want := settings.Values{settings.DefaultFactor: factor, settings.MinInSync: minInSync}
	if got := p.BrokerSettings(metadata.AllBrokers); !maps.Equal(got, want) {
		p.t.Errorf("stored %v, want %v", got, want)
	}
}

func TestThreeVotersReplicateByDefault(t *testing.T) {
	p := newTestPlanner(t, "aaa")
	if p.record(p.votersChanged(2)...) != 0 || p.record(p.votersChanged(3)...) != 1 || p.record(p.votersChanged(5)...) != 0 {
		t.Error("the defaults are not stored exactly once, at three voters")
	}
	p.wantDefaults("3", "2")
	if e := p.Layers(nil, 1, p.static).Describe(settings.Topics, []string{settings.MinInSync})[0]; *e.Value != "2" || e.Source != settings.FromCluster {
		t.Errorf("described as %s from %d", *e.Value, e.Source)
	}
}

func TestGivenDefaultsAreKept(t *testing.T) {
	p := newTestPlanner(t, "aaa")
	p.given(map[string]string{settings.DefaultFactor: "2", settings.MinInSync: "3"})
	p.want(setOn("", settings.MinInSync, "1"), nil)
	p.record(p.votersChanged(3)...)
	p.wantDefaults("2", "1")
}

func TestDeletingADefaultDoesNotWeakenIt(t *testing.T) {
	p := newTestPlanner(t, "aaa")
	p.voters = 3
	all := Resource{Kind: BrokerResource}
	for _, drop := range []AlterSettings{
		{Resource: all, Edits: []settings.Edit{{Name: settings.MinInSync, Op: settings.Delete}}},
		{Resource: all, Replace: true},
	} {
		p.want(setOn("", settings.MinInSync, "1"), nil)
		p.wantDefaults("3", "1")
		p.want(drop, nil)
		p.wantDefaults("3", "2")
	}
}

func TestShrunkenClusterSaysHowToLowerItsDefault(t *testing.T) {
	p := newTestPlanner(t, "aa")
	p.record(p.votersChanged(3)...)
	p.voters = 2
	change := CreateTopic{Name: "orders", Partitions: 1, ReplicationFactor: Default}
	if _, err := change.plan(p.planner); err == nil || !strings.Contains(err.Reason, "default.replication.factor is 3") {
		t.Errorf("got %v", err)
	}
	p.want(setOn("", settings.DefaultFactor, "2"), nil)
	p.want(change, nil)
}

func TestOneBrokerHasNoDefaultsThatBearOnSafety(t *testing.T) {
	p := newTestPlanner(t, "a")
	for name, value := range map[string]string{settings.MinInSync: "1", settings.DefaultFactor: "1", settings.UncleanElection: "true"} {
		p.want(setOn("1", name, value), kerr.InvalidConfig)
		p.want(setOn("", name, value), nil)
	}
	p.want(setOn("1", "follower.replication.throttled.rate", "1000"), nil)
}
