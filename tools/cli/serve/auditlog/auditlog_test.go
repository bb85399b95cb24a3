package auditlog_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"millrace/tools/cli/serve/auditlog"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, f *auditlog.File, lines string) {
	t.Helper()
	if n, err := f.Write([]byte(lines)); n != len(lines) || err != nil {
		t.Fatalf("wrote %d of %d bytes: %v", n, len(lines), err)
	}
}

// wantParts checks the file and its older parts, newest first, and that there are no more.
func wantParts(t *testing.T, path string, parts ...string) {
	t.Helper()
	paths := must(filepath.Glob(path + "*"))
	if len(paths) != len(parts) {
		t.Fatalf("the parts are %v", paths)
	}
	for i, path := range paths {
		if text, mode := must(os.ReadFile(path)), must(os.Stat(path)).Mode(); string(text) != parts[i] || mode != 0o600 {
			t.Errorf("%s is %v and holds %q, want %q", path, mode, text, parts[i])
		}
	}
}

func TestTheNewestWholeLinesAreKeptWithinTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit")
	check(t, os.WriteFile(path, []byte("old\n"), 0o644))
	f := must(auditlog.Open(path, 4*10))
	write(t, f, "one\n")
	wantParts(t, path, "old\none\n")
	write(t, f, "two\nthree\nlonger than a part\nfour\nfive\nsix\n")
	wantParts(t, path, "six\n", "four\nfive\n", "longer than a part\n", "two\nthree\n")
}

func TestAFileThatIsMovedAwayIsMadeAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit")
	f := must(auditlog.Open(path, 1000))
	write(t, f, "one\n")
	check(t, os.Rename(path, path+".saved"))
	write(t, f, "two\n")
	wantParts(t, path, "two\n", "one\n")
}

func TestALinkLeadsToTheFileThatIsRotated(t *testing.T) {
	link, path := filepath.Join(t.TempDir(), "link"), filepath.Join(t.TempDir(), "audit")
	check(t, os.Symlink(path, link))
	write(t, must(auditlog.Open(link, 4*4)), "one\ntwo\n")
	wantParts(t, path, "two\n", "one\n")
	wantParts(t, link, "two\n")
}

func TestAPipeNeedsAReaderAndIsNeverRotated(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	check(t, syscall.Mkfifo(path, 0o600))
	if _, err := auditlog.Open(path, 4*4); err == nil {
		t.Fatal("opened a pipe that nobody reads")
	}
	reader := must(os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0))
	t.Cleanup(func() { check(t, reader.Close()) })
	const lines = "one\ntwo\n"
	write(t, must(auditlog.Open(path, 4*4)), lines)
	if got := must(io.ReadAll(io.LimitReader(reader, int64(len(lines))))); string(got) != lines {
		t.Errorf("read %q", got)
	}
}

// A disk announces each write, and then does as it is told. A closed channel says to succeed.
type disk struct {
	bytes.Buffer
	begun    chan bool
	verdicts chan error
}

func (d *disk) Write(lines []byte) (int, error) {
	select {
	case d.begun <- true:
	default:
	}
	if err := <-d.verdicts; err != nil {
		return 0, err
	}
	return d.Buffer.Write(lines)
}

// tally counts the lines that were written, which must be in order, and those said to be dropped.
func (d *disk) tally(t *testing.T) (written, dropped int) {
	last := -1
	for text := range bytes.Lines(d.Bytes()) {
		var line struct {
			Audit    string
			N, Count int
		}
		switch check(t, json.Unmarshal(text, &line)); {
		case line.Audit == "dropped":
			dropped += line.Count
		case line.N <= last:
			t.Fatalf("line %d follows %d", line.N, last)
		default:
			written, last = written+1, line.N
		}
	}
	return written, dropped
}

func newQueue(failures io.Writer) (*auditlog.Queue, *disk) {
	d := &disk{begun: make(chan bool, 1), verdicts: make(chan error)}
	format := func(w io.Writer) slog.Handler { return slog.NewJSONHandler(w, nil) }
	return auditlog.NewQueue(d, format, slog.New(format(failures))), d
}

func TestAStuckDiskHoldsUpNobodyAndTheLossIsCounted(t *testing.T) {
	const lines = 600
	q, d := newQueue(t.Output())
	for n := range lines {
		if q.Logger().Info(fmt.Sprintf("%8000s", ""), "n", n); n == 0 {
			<-d.begun
		}
	}
	close(d.verdicts)
	q.Close()
	if written, dropped := d.tally(t); written+dropped != lines || dropped == 0 || written < 500 {
		t.Errorf("%d lines were written and %d dropped", written, dropped)
	}
}

func TestAFullDiskIsLoggedOnceAndTheLossIsCounted(t *testing.T) {
	var failures strings.Builder
	q, d := newQueue(&failures)
	for n := range 2 {
		q.Logger().Info("lost", "n", n)
		d.verdicts <- syscall.ENOSPC // For the line.
		d.verdicts <- syscall.ENOSPC // For the note about it.
	}
	close(d.verdicts)
	q.Logger().Info("kept", "n", 2)
	q.Close()
	if written, dropped := d.tally(t); written != 1 || dropped != 2 {
		t.Errorf("%d lines were written and %d dropped", written, dropped)
	}
	if log := failures.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, "no space left") {
		t.Errorf("the log has %q", log)
	}
}
