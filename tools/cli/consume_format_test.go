package cli

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestOnlyATerminalGetsEscapedValues(t *testing.T) {
	for terminal, want := range map[bool]string{false: "k\a:\x1b[2J\n", true: `k\a:\x1b[2J` + "\n"} {
		var out strings.Builder
		p := (&recordFormat{separator: ":"}).printer(&out, false, terminal)
		p.print(&kgo.Record{Key: []byte("k\a"), Value: []byte("\x1b[2J")})
		if err := p.flush(); err != nil || out.String() != want {
			t.Errorf("terminal %v: got %q, %v; want %q", terminal, out.String(), err, want)
		}
	}
}
