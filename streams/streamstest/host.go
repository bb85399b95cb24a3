package streamstest

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams/internal/state"
	"millrace/streams/internal/task"
)

const (
	maxRecordBytes = 1 << 20
	// maxLooped bounds the records that one send may feed from sinks back to sources.
	maxLooped = 1 << 18
)

// A host runs every task of a plan, and plays the topics between them.
type host struct {
	plan    *task.Plan
	topics  map[string]task.Topic
	stores  map[string][]*state.Store // By name, then partition.
	tasks   []*task.Task
	readers map[partition]*task.Task
	ends    map[partition]int64
	written map[string][]*kgo.Record // Committed to sinks, and not yet read.
	err     error                    // What stopped the application.

	// The open transaction.
	pending []*kgo.Record
	looped  int

	mu    sync.Mutex
	stats task.Stats
}

type partition struct {
	topic  string
	number int32
}

func newHost(plan *task.Plan, partitions map[string]int32) (*host, error) {
	h := &host{
		plan: plan, topics: map[string]task.Topic{}, stores: map[string][]*state.Store{},
		readers: map[partition]*task.Task{}, ends: map[partition]int64{}, written: map[string][]*kgo.Record{},
	}
	for topic, n := range partitions {
		h.create(topic, n)
	}
	for _, stage := range plan.Stages {
		n, err := stage.Tasks(partitions)
		if err != nil {
			return nil, fmt.Errorf("streams: %w", err)
		}
		h.createInternal(stage, n)
		h.stats.Running += int(n)
	}
	h.open()
	return h, nil
}

func (h *host) create(topic string, partitions int32) {
	h.topics[topic] = task.Topic{Partitions: partitions, MaxBytes: maxRecordBytes}
}

func (h *host) createInternal(stage *task.Stage, partitions int32) {
	for _, in := range stage.Inputs {
		if in.Internal {
			h.create(in.Topic, partitions)
		}
	}
	for _, s := range stage.Stores {
		h.create(s.Changelog, partitions)
		for range partitions {
			h.stores[s.Name] = append(h.stores[s.Name], state.NewStore(state.NewMemory()))
		}
	}
}

// open makes new tasks over the stores.
func (h *host) open() {
	h.tasks = nil
	for _, stage := range h.plan.Stages {
		var n int32
		for _, in := range stage.Inputs {
			n = max(n, h.topics[in.Topic].Partitions)
		}
		for p := range n {
			h.openTask(stage, p)
		}
	}
}

func (h *host) openTask(stage *task.Stage, p int32) {
	env := task.Env{Topics: h.topics, Stores: map[string]*state.Store{}, Emit: h.emit}
	for _, s := range stage.Stores {
		env.Stores[s.Name] = h.stores[s.Name][p]
	}
	t := task.New(h.plan, stage, p, env)
	h.tasks = append(h.tasks, t)
	for _, in := range stage.Inputs {
		if p < h.topics[in.Topic].Partitions {
			h.readers[partition{in.Topic, p}] = t
			t.SetBehind(in.Topic, false)
		}
	}
}

// check says why a broker would refuse r, or the application never see it.
func (h *host) check(r *kgo.Record) error {
	if r == nil {
		return errors.New("streamstest: a record is nil")
	}
	if sources := h.plan.Sources(); !slices.Contains(sources, r.Topic) {
		return fmt.Errorf("streamstest: the application does not read topic %q; it reads %q", r.Topic, sources)
	}
	if r.Key == nil && h.readers[partition{r.Topic, r.Partition}] == nil {
		return fmt.Errorf("streamstest: topic %s has no partition %d", r.Topic, r.Partition)
	}
	return nil
}

// transact processes records and all that follows from them, and commits.
func (h *host) transact(records []*kgo.Record) error {
	if h.err != nil {
		return h.err
	}
	for _, r := range records {
		if r.Key != nil {
			r.Partition = task.Partition(r.Key, h.topics[r.Topic].Partitions)
		}
		h.append(r)
	}
	if h.err = h.drain(); h.err == nil {
		h.err = h.commit()
	}
	h.pending, h.looped = nil, 0
	return h.err
}

// append gives r its offset, and reports whether a task reads it.
func (h *host) append(r *kgo.Record) bool {
	p := partition{r.Topic, r.Partition}
	r.Offset = h.ends[p]
	h.ends[p]++
	t := h.readers[p]
	if t != nil {
		t.Add(r)
	}
	return t != nil
}

func (h *host) emit(r *kgo.Record) {
	read := h.append(r)
	if slices.Contains(h.plan.Sinks, r.Topic) {
		h.pending = append(h.pending, r)
		if read {
			h.looped++
		}
	}
}

// drain gives the tasks turns of one record, until all are idle.
func (h *host) drain() error {
	for busy := true; busy; {
		busy = false
		for _, t := range h.tasks {
			n, err := t.Process(1)
			if err != nil {
				return err
			}
			busy = busy || n > 0
		}
		if h.looped > maxLooped {
			return fmt.Errorf("streamstest: one send fed over %d records from sinks back to sources; the topology seems to loop forever", maxLooped)
		}
	}
	return nil
}

func (h *host) commit() error {
	var counts task.Counts
	for _, t := range h.tasks {
		if err := t.Flush(); err != nil {
			return err
		}
		counts.Add(t.TakeCounts())
	}
	for _, partitions := range h.stores {
		for _, s := range partitions {
			if err := s.Commit(state.Checkpoint{}); err != nil {
				return err
			}
		}
	}
	for _, r := range h.pending {
		h.written[r.Topic] = append(h.written[r.Topic], r)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stats.Add(counts)
	return nil
}

func (h *host) View(store string, read func([]task.Shelf) error) error {
	var shelves []task.Shelf
	for _, s := range h.stores[store] {
		shelves = append(shelves, task.Shelf{Here: true, Backend: s.Backend()})
	}
	return read(shelves)
}

func (h *host) Stats() task.Stats {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stats
}
