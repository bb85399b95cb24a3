package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"millrace/tools/cli/display"
)

const (
	// progressDelay keeps quick work quiet.
	progressDelay    = 2 * time.Second
	redrawInterval   = 500 * time.Millisecond
	progressInterval = 10 * time.Second
	eraseLine        = "\x1b[K"
)

// A progress tells of long work on stderr. A terminal gets one line, which is redrawn and
// at last erased. A pipe or a file gets a plain line now and then, if there is news.
type progress struct {
	out     io.Writer
	redraws bool
	next    time.Time
	shown   string
}

func newProgress() *progress {
	return &progress{out: os.Stderr, redraws: canRedraw(), next: time.Now().Add(progressDelay)}
}

func canRedraw() bool { return isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb" }

// update calls describe only if a report is due.
func (p *progress) update(now time.Time, describe func() string) {
	if now.Before(p.next) {
		return
	}
	text := display.Escape(describe())
	if p.redraws {
		// The cursor rests at the start of the line, where a note can erase it.
		fmt.Fprint(p.out, text, eraseLine, "\r")
		p.next = now.Add(redrawInterval)
	} else {
		if text != p.shown {
			fmt.Fprintln(p.out, text)
		}
		p.next = now.Add(progressInterval)
	}
	p.shown = text
}

func (p *progress) end() {
	if p.redraws && p.shown != "" {
		fmt.Fprint(p.out, eraseLine)
	}
}
