package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/spf13/cobra"

	"millrace/coordinator/controller/quorum"
	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/engine/format"
	"millrace/engine/index"
	"millrace/engine/journal"
)

func (d *dump) file(cmd *cobra.Command, path string) error {
	f := engine.NewLoneFile(readOnly{}, path)
	kind, err := f.Kind()
	if err != nil {
		return err
	}
	warnIfOwnerRuns(cmd, path)
	switch kind {
	case engine.SegmentFile:
		err = f.Sweep(d.batches("", -1).visitor())
	case engine.IndexFile:
		err = d.index(f, path)
	case engine.AbortsFile:
		err = d.aborts(f, path)
	case engine.JournalFile:
		err = d.journal(f, path)
	case engine.CheckpointFile:
		err = d.checkpoint(f)
	case engine.IdentityFile:
		err = d.identity(f)
	default:
		err = d.metadata(path)
	}
	if errors.Is(err, format.ErrDamaged) {
		return d.finding(engine.Finding{Severity: engine.Damage, Path: path, Cause: err.Error()})
	}
	return err
}

// warnIfOwnerRuns looks as far up as any file is below its data directory.
func warnIfOwnerRuns(cmd *cobra.Command, path string) {
	dir, _ := filepath.Abs(path) // Without it there is only no warning.
	for range 3 {
		if dir = filepath.Dir(dir); warnIfInUse(cmd, dir) {
			return
		}
	}
}

// fieldRow writes a structure's fields under the heading.
func (d *dump) fieldRow(kind string, structure any) error {
	all := fieldsOf(reflect.ValueOf(structure))
	cells := make([]string, len(all))
	for i, f := range all {
		cells[i] = text(f.value)
	}
	return d.row(typed(kind, all), cells...)
}

func (d *dump) index(f engine.LoneFile, path string) error {
	type entry struct {
		Number          int
		Base, Next      engine.Offset
		Position, Bytes engine.Position
		Earlier         int64
	}
	d.heading("ENTRY", "BASE        ", "NEXT        ", "POSITION  ", "BYTES  ", "GREATEST EARLIER TIMESTAMP")
	return f.Index(func(number int, e index.Entry, bad error) error {
		if bad != nil {
			return d.finding(engine.Finding{Path: path, Cause: bad.Error()})
		}
		return d.fieldRow("index_entry", entry{number, e.Base, e.Next, e.Start, e.End - e.Start, e.Earlier})
	})
}

func (d *dump) aborts(f engine.LoneFile, path string) error {
	d.heading("PRODUCER    ", "FIRST       ", "MARKER      ", "STABLE")
	return f.Aborts(func(_ int, e engine.AbortEntry, bad error) error {
		if bad != nil {
			return d.finding(engine.Finding{Path: path, Cause: bad.Error()})
		}
		return d.fieldRow("abort", e)
	})
}

func (d *dump) journal(f engine.LoneFile, path string) error {
	type entry struct {
		Commit, CommitPosition int64
		journal.Entry
		Bytes   int
		Damaged bool
	}
	d.heading("COMMIT  ", "AT        ", "TOPIC ID              ", "PARTITION", "SEGMENT", "POSITION  ", "BASE      ", "NEXT      ", "DURABLE END", "GAPS ", "BYTES  ", "DAMAGED")
	return f.Journal(func(r journal.Remnant) error {
		for _, e := range r.Entries {
			if err := d.fieldRow("journal_entry", entry{r.Seq, r.Pos, e.Entry, len(e.Payload), e.Damaged}); err != nil {
				return err
			}
		}
		if r.Whole {
			return nil
		}
		// The next lap overwrites old commits, so only the checkpoint can tell whether this matters.
		return d.finding(engine.Finding{Path: path, Position: engine.Position(r.Pos), Cause: fmt.Sprintf(`commit %d is not whole; "millrace inspect verify" says whether it is needed`, r.Seq)})
	})
}

func (d *dump) identity(f engine.LoneFile) error {
	id, err := f.Identity()
	if err != nil {
		return err
	}
	return d.item("identity", id)
}

func (d *dump) checkpoint(f engine.LoneFile) error {
	c, err := f.Checkpoint()
	if err != nil {
		return err
	}
	err = d.item("checkpoint", c.CheckpointHead)
	for _, l := range c.Logs {
		err = cmp.Or(err, d.item("ledger", l.CheckpointedBounds), items(d.stream, "segment", l.Segments),
			items(d.stream, "epoch", l.Epochs), items(d.stream, "producer", l.Producers))
	}
	return err
}

func (d *dump) metadata(path string) error {
	log, err := readMetadata(path)
	if err != nil {
		return err
	}
	if log.RaftID == 0 && filepath.Base(path) != raftlog.Name {
		return fmt.Errorf("%s is none of a segment, an index, an aborts file, a journal, a checkpoint, an identity and a metadata log", path)
	}
	err = cmp.Or(d.item("log", struct {
		raftlog.Identity
		Term, Vote, Commit uint64
	}{log.Identity, log.Term, log.Vote, log.Commit}), d.snapshot(log.Snapshot))
	for _, e := range log.Entries {
		err = cmp.Or(err, d.item("entry", e.At), items(d.stream, "member", e.Members))
		for _, r := range e.Records {
			err = cmp.Or(err, d.item(reflect.TypeOf(r).Elem().Name(), r))
		}
	}
	for _, f := range metadataFindings(path, log) {
		err = cmp.Or(err, d.finding(f))
	}
	return err
}

func (d *dump) snapshot(stage quorum.Stage) error {
	s, p := d.stream, stage.Image.Parts()
	err := cmp.Or(d.item("snapshot", struct {
		quorum.Position
		Format         int16
		NextProducerID int64
	}{stage.At, p.Format, p.NextProducerID}),
		items(s, "member", stage.Members), items(s, "broker", p.Brokers), items(s, "broker_settings", p.BrokerSettings))
	for _, t := range p.Topics {
		err = cmp.Or(err, d.topic(t))
	}
	return cmp.Or(err, items(s, "tombstone", p.Tombstones), items(s, "group_settings", p.GroupSettings), items(s, "rule", p.Rules),
		items(s, "user", p.Users), items(s, "quotas", p.Quotas), items(s, "tenant", p.Tenants), items(s, "stored", p.Stored))
}

func (d *dump) topic(t *metadata.Topic) error {
	type partition struct {
		Topic  string
		Number int
		metadata.Partition
	}
	err := d.item("topic", struct {
		Name     string
		ID       metadata.TopicID
		Settings map[string]string
	}{t.Name, t.ID, t.Settings})
	for i, p := range t.Partitions {
		err = cmp.Or(err, d.item("partition", partition{t.Name, i, p}))
	}
	return err
}
