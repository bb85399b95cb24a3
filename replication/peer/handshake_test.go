package peer

import (
	"errors"
	"strings"
	"testing"
)

func TestANewerCallerIsRefusedUnlessItStillSpeaksThisVersion(t *testing.T) {
	g := greeting{Hello: Hello{Purpose: Control}, oldest: newestVersion, newest: 99}
	if _, err := decodeGreeting(append(g.encode(), "a new field"...)); err != nil {
		t.Errorf("a caller that shares a version: %v", err)
	}
	g.oldest = 98
	if _, err := decodeGreeting(g.encode()); !errors.As(err, new(Refusal)) || !strings.Contains(err.Error(), "versions 98 to 99") {
		t.Errorf("a caller that shares none: %v", err)
	}
}
