package statelog

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/engine/batch"
	"millrace/netio"
	"millrace/replication"
)

// reloadInterval is the least time between two loads in one leader epoch, so that
// a disk that keeps failing does not keep the loop busy.
const reloadInterval = time.Second

// A Machine is the state that a partition's records add up to.
type Machine interface {
	// Load applies a stored record, whose bytes last only until it returns.
	Load(batch.Record) error
	// Start follows the last Load. From then on the machine may append.
	Start()
	// Close is the last call, with or without a Start.
	Close()
}

// A Log keeps a machine loaded for as long as this node leads a partition.
type Log[M Machine] struct {
	partition
	create func(*Writer) M

	machine M
	writer  *Writer // Nil while there is no machine.
	loader  *loader // Nil unless the machine is loading.

	closed     bool
	unreadable bool // The machine refused a stored record, as it would again.
	pause      netio.Timer
	reloadAt   time.Duration
	watcher    replication.Watcher
}

// partition is the part of a Log that its loader and writer use.
type partition struct {
	rt      *Runtime
	replica *replication.Replica
	index   int32
	epoch   batch.Epoch // Of the newest machine.
	// Until this time the disk is taken to be full.
	crampedUntil time.Duration
	stepping     netio.Task
}

// changed has the Log look at its state, once whoever changed it has returned.
func (p *partition) changed() { p.rt.loop.Defer(&p.stepping) }

// leads reports whether the newest machine's epoch lasts, and the disk works.
func (p *partition) leads() bool { return p.replica.CheckLeader(p.epoch) == nil }

// Open follows a replica until Close, or until the runtime stops. create makes an empty machine.
func Open[M Machine](rt *Runtime, replica *replication.Replica, index int32, create func(*Writer) M) *Log[M] {
	l := &Log[M]{partition: partition{rt: rt, replica: replica, index: index}, create: create}
	l.stepping.Run, l.pause.Fire, l.watcher.OnChange = l.step, l.step, l.changed
	l.watcher.Watch(replica)
	rt.logs = append(rt.logs, &l.partition)
	l.step()
	return l
}

// Close is for a replica that is gone. Answers that are held get an error.
func (l *Log[M]) Close() {
	l.closed = true
	l.rt.logs = slices.DeleteFunc(l.rt.logs, func(p *partition) bool { return p == &l.partition })
	l.step()
}

// Replica is the one that l follows.
func (l *Log[M]) Replica() *replication.Replica { return l.replica }

// Machine returns the machine, for use in this turn, or what a client should hear.
func (l *Log[M]) Machine() (m M, err *kerr.Error) {
	switch {
	case l.rt.stopped || l.replica.CheckLeader(-1) != nil:
		return m, kerr.NotCoordinator
	case l.unreadable:
		return m, kerr.CoordinatorNotAvailable
	case l.writer == nil || l.loader != nil || l.writer.failure != nil || !l.leads():
		return m, kerr.CoordinatorLoadInProgress
	}
	return l.machine, nil
}

func (l *Log[M]) step() {
	if l.writer != nil && l.spent() {
		l.unload()
	}
	switch {
	case l.rt.stopped || l.closed:
		l.watcher.Stop()
		l.rt.loop.StopTimer(&l.pause)
	case l.writer == nil:
		l.load()
	}
	if l.loader != nil && l.loader.finished() && !l.rt.stopped {
		l.loader, l.writer.serving = nil, true
		l.machine.Start()
	}
}

// spent reports whether the machine must go.
func (l *Log[M]) spent() bool {
	return l.closed || !l.leads() || l.writer.failure != nil || l.loader != nil && l.loader.err != nil || l.rt.stopped && l.writer.idle()
}

func (l *Log[M]) unload() {
	if d := l.loader; d != nil {
		d.abandon()
		l.unreadable = d.refused
		if d.err != nil {
			l.rt.logger.Error("cannot load a coordinator", "topic", l.replica.Topic(), "partition", l.index, "offset", d.at, "err", d.err)
		}
	}
	l.writer.fail(kerr.NotCoordinator)
	l.machine.Close()
	var none M
	l.machine, l.writer, l.loader = none, nil, nil
}

// load starts only once the log is settled: a record above the high watermark
// may have been acknowledged by an earlier leader, or may yet be committed, and the
// machine would never hear of it.
func (l *Log[M]) load() {
	if l.unreadable || l.replica.CheckLeader(-1) != nil || !l.replica.Settled() {
		return
	}
	end, err := l.replica.Latest()
	if err != nil {
		return
	}
	now := l.rt.loop.Elapsed()
	if end.Epoch == l.epoch && now < l.reloadAt {
		l.rt.loop.After(&l.pause, l.reloadAt-now)
		return
	}
	l.epoch, l.reloadAt = end.Epoch, now+reloadInterval
	l.writer = newWriter(&l.partition)
	l.machine = l.create(l.writer)
	l.loader = newLoader(&l.partition, l.machine, end.Offset)
}
