package connect

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/ecosystem"
	"millrace/ci/node"
)

// A worker is Connect in distributed mode, through all of its starts.
type worker struct {
	*ecosystem.Program

	t                          *testing.T
	classPath, seeds, url, dir string
}

func TestFileIsCopiedInAndOutThroughRestarts(t *testing.T) {
	seeds := ecosystem.StartCluster(t).Seeds()
	w := &worker{t: t, classPath: flushingFirst(t), seeds: seeds, url: "http://" + freeAddr(t, "127.0.0.2"), dir: t.TempDir()}
	node.Check(t, os.Mkdir(filepath.Join(w.dir, "target"), 0o700))
	finish := keepAppending(t, filepath.Join(w.dir, "target/in.txt"))

	w.start()
	w.create("file-source.json")
	w.create("file-sink.json")
	w.awaitProgress()

	w.Stop()
	w.start()
	w.awaitProgress()
	beforeKill := w.lines("out.txt")

	w.FreezeInTransaction(kadm.NewClient(ecosystem.Client(t, seeds)), "lines")
	w.Kill()
	w.start()
	w.awaitProgress()

	finish()
	in := w.lines("in.txt")
	w.Await("the last line", func() bool { return slices.Contains(w.lines("out.txt"), in[len(in)-1]) })
	w.Stop()

	mustEqual(t, "the topic", ecosystem.Values(ecosystem.ReadAll(t, seeds, "lines", kgo.ReadCommitted())), in)
	mustEqual(t, "the copy after a clean restart", beforeKill, in[:len(beforeKill)])
	// A file takes no part in a transaction, so the sink repeats what followed its last commit.
	mustEqual(t, "the copy, but for one repeated run,", withoutReplay(w.lines("out.txt")), in)
	if written := len(ecosystem.ReadAll(t, seeds, "lines", kgo.ReadUncommitted())); written == len(in) {
		t.Error("the kill did not land inside a transaction")
	}
}

func (w *worker) start() {
	cmd := configured(w.t, w.classPath, "org.apache.kafka.connect.cli.ConnectDistributed", "worker.properties",
		"bootstrap.servers="+w.seeds, "listeners="+w.url)
	cmd.Dir = w.dir
	w.Program = ecosystem.Start(w.t, "connect", cmd)
	w.Await("the worker to be healthy", func() bool {
		status, _ := w.call(http.MethodGet, "/health", "")
		return status == http.StatusOK
	})
}

func (w *worker) create(connector string) {
	if status, answer := w.call(http.MethodPost, "/connectors", readExample(w.t, connector)); status != http.StatusCreated {
		w.t.Fatalf("posting %s: %d %s", connector, status, answer)
	}
}

// call returns status 0 if the worker does not answer.
func (w *worker) call(method, path, body string) (status int, answer string) {
	req, err := http.NewRequestWithContext(node.Context(w.t), method, w.url+path, strings.NewReader(body))
	node.Check(w.t, err)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body) // Only for a failure's message.
	return resp.StatusCode, string(text)
}

// awaitProgress waits for a line that the source has yet to read.
func (w *worker) awaitProgress() {
	next := line(len(w.lines("in.txt")) + 20)
	w.Await("the copy to reach "+next, func() bool { return slices.Contains(w.lines("out.txt"), next) })
}

// lines are the whole lines of a file, which need not exist yet.
func (w *worker) lines(name string) []string {
	text, err := os.ReadFile(filepath.Join(w.dir, "target", name))
	if !os.IsNotExist(err) {
		node.Check(w.t, err)
	}
	lines := strings.Split(string(text), "\n")
	return lines[:len(lines)-1]
}

func line(n int) string { return fmt.Sprintf("line %06d", n) }

// keepAppending adds numbered lines to a file until finish is called.
func keepAppending(t *testing.T, path string) (finish func()) {
	file, err := os.Create(path)
	node.Check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	writing.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			if _, err := fmt.Fprintln(file, line(n)); err != nil {
				t.Error(err)
				return
			}
			time.Sleep(20 * time.Millisecond)
		}
	})
	finish = sync.OnceFunc(func() {
		cancel()
		writing.Wait()
		node.Check(t, file.Close())
	})
	t.Cleanup(finish)
	return finish
}

// withoutReplay drops what a sink wrote twice by going back once.
func withoutReplay(lines []string) []string {
	for i := 1; i < len(lines); i++ {
		if lines[i] <= lines[i-1] {
			from, _ := slices.BinarySearch(lines[:i], lines[i])
			return slices.Concat(lines[:from], lines[i:])
		}
	}
	return lines
}

func mustEqual(t *testing.T, what string, got, want []string) {
	t.Helper()
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	if same < max(len(got), len(want)) {
		t.Errorf("%s has %d items, want %d; from number %d on it has %.200s, want %.200s",
			what, len(got), len(want), same, fmt.Sprint(got[same:]), fmt.Sprint(want[same:]))
	}
}
