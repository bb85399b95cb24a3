package cli

import (
	"strings"
	"testing"
	"time"
)

func TestProgressSuitsWhatItIsWrittenTo(t *testing.T) {
	for terminal, want := range map[bool]string{
		true:  "a\x1b[K\rb\x1b[K\rc\x1b[K\rc\x1b[K\r\x1b[K",
		false: "a\nc\n",
	} {
		var out strings.Builder
		var began time.Time
		p := progress{out: &out, redraws: terminal, next: began.Add(progressDelay)}
		for _, step := range []struct {
			second int
			text   string
		}{{1, "too soon"}, {2, "a"}, {3, "b"}, {20, "c"}, {40, "c"}} {
			p.update(began.Add(time.Duration(step.second)*time.Second), func() string { return step.text })
		}
		if p.end(); out.String() != want {
			t.Errorf("terminal %v: got %q, want %q", terminal, out.String(), want)
		}
	}
}
