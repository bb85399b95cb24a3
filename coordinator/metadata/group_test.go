package metadata

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/settings"
)

func TestGroupSettingsAreStoredWithinBounds(t *testing.T) {
	set := func(group string, values settings.Values) Record {
		return &SetGroupSettings{Group: group, Values: values, Limit: 2}
	}
	some := settings.Values{"k": "v"}
	m := after(t, Empty(), set("b", some), set("gone", some), set("gone", nil), set("a", some), set("a", some))
	if got := slices.Collect(m.GroupsWithSettings()); !slices.Equal(got, []string{"a", "b"}) || m.GroupSettings("b")["k"] != "v" {
		t.Errorf("groups: %q", got)
	}
	for group, want := range map[string]error{"third": kerr.PolicyViolation, strings.Repeat("x", 1025): kerr.InvalidRequest} {
		if err := m.Edit().Apply(set(group, some)); err == nil || !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	wantRestorable(t, m)
}
