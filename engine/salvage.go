package engine

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"millrace/engine/journal"
	"millrace/netio"
)

// A SalvagePlan says what can be saved of a log.
type SalvagePlan struct {
	// Losses are the sweep's findings of damage.
	Losses []Finding
	Mends  []Mend
	End    Offset

	log *InspectedLog
}

// Whole reports whether the log is known to lack nothing.
func (p *SalvagePlan) Whole() bool { return !p.log.EndInDoubt && !p.lostOffsets() }

func (p *SalvagePlan) lostOffsets() bool {
	return slices.ContainsFunc(p.Losses, func(f Finding) bool { return f.Below > f.From })
}

// Plan reads the whole log. It tells progress the size of each batch, and stops if that fails.
func (l *InspectedLog) Plan(progress func(bytes int) error) (*SalvagePlan, error) {
	p, m := &SalvagePlan{End: l.End, log: l}, mender{log: l, open: map[int64][]Mend{}}
	err := l.Sweep(0, Visitor{
		Batch: func(b Swept) error {
			m.follow(b.Batch)
			p.End = max(p.End, b.NextOffset())
			return progress(len(b.Batch))
		},
		Finding: func(f Finding) error {
			if f.Severity == Damage {
				p.Losses = append(p.Losses, f)
			}
			if f.Below > f.From {
				m.losses, p.End = append(m.losses, stretch{f.From, f.Below}), max(p.End, f.Below)
			}
			return nil
		},
	})
	p.Mends = m.mends(p.End)
	return p, err
}

// A Salvage writes a new data directory, as a clean stop would have left it. Its identity
// comes last, so no node opens one that is unfinished. Its methods block.
type Salvage struct {
	dir     *Dir
	ledgers [][]byte
}

// NewSalvage begins one at path, which the caller has found empty or absent.
func NewSalvage(fsys netio.FS, path string) (*Salvage, error) {
	d := &Dir{path: path, fs: fsys, logger: slog.New(slog.DiscardHandler)}
	if err := d.create(); err != nil {
		return nil, err
	}
	// If two have found it empty, only one gets past this.
	if err := fsys.Mkdir(d.join(logsName)); err != nil {
		return nil, err
	}
	return &Salvage{dir: d}, netio.EnsureDir(fsys, d.join(journalsName))
}

// MetadataDir is the path that is set aside for the cluster's metadata.
func (s *Salvage) MetadataDir() string { return s.dir.join(metadataName) }

// Saved counts what a log's copy holds of the original. Markers are not records.
type Saved struct{ Batches, Records, Bytes int64 }

// Save reads a log again and copies it, with each batch at its offset.
func (s *Salvage) Save(p *SalvagePlan, progress func(bytes int) error) (Saved, error) {
	w := newSalvagedLog(s.dir, p)
	var losses []Finding
	err := p.log.Sweep(0, Visitor{
		Batch: func(b Swept) error { return cmp.Or(w.copy(b), progress(len(b.Batch))) },
		Finding: func(f Finding) error {
			if f.Severity == Damage {
				losses = append(losses, f)
			}
			return nil
		},
	})
	if err == nil && !slices.Equal(losses, p.Losses) {
		err = fmt.Errorf("%s read differently the second time. Copy the disk with a tool such as ddrescue, and salvage the copy", p.log.Dir)
	}
	if err == nil {
		err = w.finish()
	}
	if err != nil {
		return Saved{}, errors.Join(err, w.closeFile())
	}
	s.ledgers = append(s.ledgers, encodeLedger(&w.ledger))
	return w.saved, nil
}

// Finish makes the new directory take the place of the one inspected.
func (s *Salvage) Finish(source *Inspection) error {
	d := s.dir
	generation := d.join(checkpointsName, generationName(1))
	if err := netio.EnsureDir(d.fs, generation); err != nil {
		return err
	}
	header := checkpointHeader{shards: 1, tail: journal.Cursor{Size: journal.MinSize, Seq: 1}, clean: true}
	if err := netio.ReplaceFile(d.fs, d.join(checkpointsName, generationName(1), checkpointName(0)), encodeCheckpoint(header, s.ledgers)); err != nil {
		return err
	}
	return d.writeIdentity(source.identity)
}

// AssumeIdentity stands in for the lost identity of a node's only directory.
func (in *Inspection) AssumeIdentity(clusterID string, node int32, dir [16]byte) error {
	cluster, ok := decodeUUID(clusterID)
	if !ok {
		return fmt.Errorf("%q is not a cluster id", clusterID)
	}
	in.identity = identity{cluster: cluster, node: node, self: dir, started: true, roster: roster{members: []member{{id: dir}}}}
	in.Identity = in.identity.exported()
	return nil
}
