package engine

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"millrace/engine/batch"
	"millrace/engine/index"
	"millrace/engine/journal"
	"millrace/netio"
)

var salvageSeeds = flag.Uint64("salvage-seeds", 60, "how many directories to damage at random and salvage")

// A rescue is what salvage said of the rig's first log.
type rescue struct {
	*SalvagePlan
	offline  error
	findings []Finding // Of the directory and the log.
}

func (x rescue) lost() (stretches []stretch) {
	for _, f := range x.Losses {
		if f.Below > f.From {
			stretches = append(stretches, stretch{f.From, f.Below})
		}
	}
	return stretches
}

func (x rescue) has(s Severity) bool {
	return slices.ContainsFunc(x.findings, func(f Finding) bool { return f.Severity == s })
}

func (r *rig) files(dir string) map[string]string {
	all, fsys := map[string]string{}, r.machine.FS()
	names, _ := fsys.List(dir)
	for _, name := range names {
		path := filepath.Join(dir, name)
		if data, err := netio.ReadFile(fsys, path); err == nil {
			all[path] = string(data)
		}
		maps.Copy(all, r.files(path))
	}
	return all
}

// salvage starts a stopped rig on a salvaged copy of its directory, and returns its first log.
func (r *rig) salvage() (x rescue, _ *Log) {
	r.t.Helper()
	fsys, source := r.machine.FS(), r.cfg.Dirs[0]
	before, quiet := r.files(source), func(int) error { return nil }
	in, err := Inspect(fsys, source, r.machine.Now())
	r.must(err)
	target, err := NewSalvage(fsys, source+"+")
	r.must(err)
	r.must(in.Logs(AllLogs, func(l *InspectedLog) error {
		plan, err := l.Plan(quiet)
		r.must(err)
		if l.ID.Partition == 0 {
			x.SalvagePlan, x.offline = plan, l.Offline
			r.must(l.Sweep(0, Visitor{Finding: func(f Finding) error { x.findings = append(x.findings, f); return nil }}))
		}
		_, err = target.Save(plan, quiet)
		return err
	}))
	r.must(target.Finish(in))
	if x.findings = append(x.findings, in.Findings...); !maps.Equal(r.files(source), before) {
		r.fatalf("the source has changed")
	}
	r.cfg.Dirs = []string{source + "+"}
	r.wantSound()
	r.boot()
	return x, r.log(0)
}

func (r *rig) wantSound() {
	r.t.Helper()
	in, err := Inspect(r.machine.FS(), r.cfg.Dirs[0], r.machine.Now())
	r.must(err)
	r.must(in.Logs(AllLogs, func(l *InspectedLog) error {
		in.Findings = append(in.Findings, l.CheckAborts()...)
		return l.Sweep(0, Visitor{Finding: func(f Finding) error { return fmt.Errorf("the copy is not sound: %+v", f) }})
	}))
	if len(in.Findings) > 0 {
		r.fatalf("the copy is not sound: %+v", in.Findings)
	}
}

// wantSaved checks that l holds just the batches outside the lost stretches, and still ends where they did.
func (r *rig) wantSaved(x rescue, l *Log, written []batch.Batch, lost ...stretch) {
	r.t.Helper()
	if !slices.Equal(x.lost(), lost) {
		r.fatalf("lost %v, want %v; found %+v", x.lost(), lost, x.findings)
	}
	want := slices.DeleteFunc(slices.Clone(written), func(b batch.Batch) bool {
		return slices.ContainsFunc(lost, func(s stretch) bool { return s.base <= b.BaseOffset() && b.BaseOffset() < s.next })
	})
	got := slices.DeleteFunc(r.read(l, &Cursor{}, l.Start()), func(b batch.Batch) bool { return b.Count() == 0 })
	if end := written[len(written)-1].NextOffset(); !sameBatches(got, want) || l.End() != end {
		r.fatalf("holds %s up to %d\nwant %s up to %d; found %+v", spans(got), l.End(), spans(want), end, x.findings)
	}
}

// spoil changes the bytes from where b is stored.
func (r *rig) spoil(l *Log, b batch.Batch, change func(stored []byte)) {
	r.edit(l, l.segmentsFrom(b.BaseOffset())[0], func(data []byte) []byte {
		before, _, _ := bytes.Cut(data, b)
		change(data[len(before):])
		return data
	})
}

func (r *rig) editFile(dir string, change func([]byte) []byte) {
	for path, data := range r.files(filepath.Join(r.cfg.Dirs[0], dir)) {
		r.must(netio.WriteFile(r.machine.FS(), path, change([]byte(data))))
	}
}

func wipeHeader(b []byte) { clear(b[:batch.HeaderSize]) }
func flipBody(b []byte)   { b[batch.HeaderSize+2] ^= 1 }

func TestAFlippedBitCostsOnlyItsBatch(t *testing.T) {
	for _, step := range []Offset{1, 16} { // The second leaves gaps, where a base offset is harder to check.
		for at := range batch.HeaderSize + 2 {
			r, l := startRig(t, 1)
			r.story = fmt.Sprintf("byte %d, step %d", at, step)
			written := series(recipe{epoch: 3}, 5, step)
			r.write(l, written...)
			r.stop()
			r.spoil(l, written[2], func(b []byte) { b[at] ^= 0x40 })
			x, l := r.salvage()
			r.wantSaved(x, l, written, stretch{step + 1, 3 * step})
		}
	}
}

func TestABatchInsideARecordIsNotTakenForTheNext(t *testing.T) {
	inner := recipe{base: 2, bytes: 100}.build() // Its offsets fit the end of the outer batch.
	hiding := map[string]batch.Record{
		"a value":                     {Value: inner},
		"a value that ends the batch": {Value: inner[:len(inner)-1]},
		"the last header":             {Headers: []batch.Header{{Key: "h", Value: inner}}},
		"the middle of a value":       {Value: slices.Concat([]byte("before"), inner, []byte("after"))},
		"the end of a longer header":  {Headers: []batch.Header{{Key: "h", Value: slices.Concat([]byte("before"), inner)}}},
	}
	for where, record := range hiding {
		var builder batch.Builder
		builder.Add(batch.Record{Value: []byte("first")})
		builder.Add(record)
		outer := builder.Build()
		outer.Place(1, 0)
		harms := map[string]func([]byte){
			"no header": wipeHeader, "a bad record": flipBody,
			"a bad base offset": func(b []byte) { b[7] ^= 8 },
			"a bad length":      func(b []byte) { b[9] ^= 1 },
			"a bad last offset": func(b []byte) { b[25] ^= 1 },
			"a length that points at it": func(b []byte) {
				binary.BigEndian.PutUint32(b[8:], uint32(bytes.Index(outer, inner[:30])-12))
			},
		}
		for harm, change := range harms {
			if where == "the end of a longer header" && harm == "no header" {
				continue // Nothing is left that could tell, as docs/inspect.md says.
			}
			r, l := startRig(t, 1)
			r.story = harm + ", with a batch in " + where
			written := slices.Concat([]batch.Batch{recipe{}.build(), outer}, series(recipe{base: 3}, 3, 1))
			r.write(l, written...)
			r.stop()
			r.spoil(l, outer, change)
			x, l := r.salvage()
			r.wantSaved(x, l, written, stretch{1, 3})
		}
	}
}

func TestSalvageSavesWhatIsOnlyInTheJournal(t *testing.T) {
	r, l := startRig(t, 1)
	written := series(recipe{}, 6, 1)
	r.write(l, written[:3]...)
	r.checkpoint(l)
	r.write(l, written[3:]...)
	r.machine.PowerCut()
	r.must(netio.RemoveDir(r.machine.FS(), l.dir))
	x, l := r.salvage()
	if r.wantSaved(x, l, written, stretch{0, 3}); x.offline == nil {
		t.Error("a start would not have found the damage")
	}
}

func TestSalvageReadsPastADamagedCommit(t *testing.T) {
	r, l := startRig(t, 1)
	written := series(recipe{}, 4, 1)
	for _, b := range written {
		r.write(l, b)
	}
	r.machine.PowerCut()
	r.edit(l, l.active(), func([]byte) []byte { return nil })
	r.editFile(journalsName, func(data []byte) []byte {
		clear(data[bytes.Index(data, written[1])&^(netio.BlockSize-1):][:netio.BlockSize])
		return data
	})
	x, l := r.salvage()
	if r.wantSaved(x, l, written, stretch{1, 2}); !x.log.EndInDoubt {
		t.Error("the lost commit could have been the log's last")
	}
}

func TestATornTailIsNoDamage(t *testing.T) {
	r, l := startRig(t, 1)
	written := series(recipe{}, 3, 1)
	r.write(l, written...)
	r.checkpoint(l)
	r.machine.PowerCut()
	r.edit(l, l.active(), func(data []byte) []byte { return append(data, recipe{base: 3}.build()[:70]...) })
	x, l := r.salvage()
	if r.wantSaved(x, l, written); !x.has(Torn) || x.has(Damage) || !x.Whole() {
		t.Errorf("found %+v", x.findings)
	}
}

func TestSalvageRevivesNothingTruncatedOrTrimmed(t *testing.T) {
	r, l := startRig(t, 1)
	written := series(recipe{}, 8, 1)
	r.write(l, written...)
	r.truncate(l, 6)
	r.do(func() { l.Trim(2) })
	r.checkpoint(l)
	r.quiet(l)
	r.machine.PowerCut()
	r.edit(l, l.active(), func([]byte) []byte { return slices.Concat(written...) }) // As if a reader had held the surplus.
	r.spoil(l, written[5], wipeHeader)
	x, l := r.salvage()
	if r.wantSaved(x, l, written[2:6], stretch{5, 6}); l.Start() != 2 {
		t.Errorf("starts at %d", l.Start())
	}
	r.write(l, recipe{base: 6}.build())
}

func TestALogIsPiecedTogetherWithoutItsCheckpoint(t *testing.T) {
	r, l := startRig(t, 1)
	old, replacement := series(recipe{}, 5, 1), series(recipe{base: 3, epoch: 1}, 4, 1)
	r.write(l, old...)
	r.truncate(l, 3)
	r.write(l, replacement...)
	r.quiet(l)
	r.machine.PowerCut()
	r.edit(l, l.segments[0], func([]byte) []byte { return slices.Concat(old...) })
	r.edit(l, l.active(), func([]byte) []byte { return nil }) // Those are only in the journal.
	r.editFile(checkpointsName, func(data []byte) []byte { return data[1:] })
	x, l := r.salvage()
	if r.wantSaved(x, l, slices.Concat(old[:3], replacement)); !x.log.Unlisted || x.Whole() {
		t.Error("it passes for a whole log")
	}
}

func TestAWholeLogKeepsItsProducers(t *testing.T) {
	r, l := startRig(t, 1)
	written := placed(0, keyed(&batch.Producer{ID: 7}, "a"), inTxn(8, 0, 0, "b"))
	r.write(l, written...)
	r.machine.PowerCut()
	if _, l = r.salvage(); l.verdict(written[0]) != "duplicate" || !l.InTransaction(8, 0) {
		t.Error("the producers are forgotten")
	}
}

func TestACompactedLogIsWholeDespiteItsGaps(t *testing.T) {
	for _, lostCheckpoint := range []bool{false, true} {
		r, l := startRig(t, 1)
		l.Policy.SegmentBytes = 200
		r.write(l, placed(0, keyed(nil, "a"), keyed(nil, "b"), inTxn(7, 0, 0, "c"), keyed(nil, "a"), aborting(7, 0), keyed(nil, "d"), keyed(nil, "d"))...)
		r.compactAll(l, 0)
		r.checkpoint(l)
		r.quiet(l)
		r.wantOffsets(l, "once compacted", 1, 3, 4, 6)
		r.stop()
		if lostCheckpoint {
			r.editFile(checkpointsName, func([]byte) []byte { return nil })
		}
		x, l := r.salvage()
		if r.wantOffsets(l, "once salvaged", 1, 3, 4, 6); len(x.Losses) > 0 {
			t.Errorf("found %+v", x.Losses)
		}
	}
}

// committedKeys reads as a consumer of committed transactions does.
func (r *rig) committedKeys(l *Log) (keys []string) {
	var stable Offset
	var window abortWindow
	r.do(func() { stable = l.StableEnd(l.End()) })
	search := l.newAbortSearch(l.Start(), l.End())
	r.must(r.job(func() (err error) { window, err = search.window(l.Start(), l.End()); return err }))
	var checker batch.Checker
	for _, b := range r.read(l, &Cursor{}, l.Start()) {
		aborted := slices.ContainsFunc(window.aborts, func(a abort) bool {
			return a.producerID == b.ProducerID() && a.first <= b.BaseOffset() && b.BaseOffset() < a.marker
		})
		for record, err := range checker.Records(b, 1<<20) {
			if r.must(err); !b.Control() && !aborted && b.BaseOffset() < stable {
				keys = append(keys, string(record.Key))
			}
		}
	}
	return keys
}

func TestALostMarkerChangesNoTransactionsFate(t *testing.T) {
	for name, c := range map[string]struct {
		lose       int
		lostAborts bool
		want       string
	}{
		"an abort before a commit":         {lose: 2, want: "other kept last"},
		"a commit before an abort":         {lose: 5, want: "other kept last"},
		"the last marker":                  {lose: 9, want: "other kept last"},
		"an abort, and the list of them":   {lose: 2, lostAborts: true, want: "kept last"},
		"a batch amid another transaction": {lose: 4, want: "other last"},
	} {
		r, l := startRig(t, 1)
		r.story = name
		written := placed(0, inTxn(7, 0, 0, "doomed"), inTxn(8, 0, 0, "other"), aborting(7, 0), committing(8, 0),
			inTxn(7, 0, 1, "kept"), committing(7, 0), inTxn(7, 0, 2, "undone"), aborting(7, 0), inTxn(7, 0, 3, "last"), committing(7, 0))
		r.write(l, written...)
		r.stop()
		if r.spoil(l, written[c.lose], flipBody); c.lostAborts {
			r.must(r.machine.FS().Remove(l.active().stem(l.dir) + abortsSuffix))
		}
		x, l := r.salvage()
		if got := strings.Join(r.committedKeys(l), " "); got != c.want {
			r.fatalf("a consumer sees %q, want %q, after %+v", got, c.want, x.Mends)
		}
	}
}

// A history of transactions, in which each batch has a key of its own.
type tangle struct {
	written   []batch.Batch
	committed map[string]Offset
}

func newTangle(random *rand.Rand, n int) tangle {
	x, open, sequences := tangle{committed: map[string]Offset{}}, map[int64][]Offset{}, map[int64]int32{}
	end := func(id int64) {
		commit := random.IntN(2) == 0
		for _, at := range open[id] {
			if commit {
				x.committed[fmt.Sprint(at)] = at
			}
		}
		x.written, open[id] = append(x.written, batch.Marker{ProducerID: id, Commit: commit}.Batch(1)), nil
	}
	for len(x.written) < n {
		if id, at := random.Int64N(3), Offset(len(x.written)); len(open[id]) > 0 && random.IntN(3) == 0 {
			end(id)
		} else {
			builder := batch.Builder{Producer: &batch.Producer{ID: id, BaseSequence: sequences[id], Transactional: true}}
			builder.Add(batch.Record{Key: fmt.Append(nil, at), Value: recipe{base: at + Offset(random.IntN(3)), bytes: random.IntN(900)}.build()})
			x.written, open[id], sequences[id] = append(x.written, builder.Build()), append(open[id], at), sequences[id]+1
		}
	}
	for id := range int64(3) {
		end(id)
	}
	placed(0, x.written...)
	return x
}

// vandalize damages some file, in any of the ways that a disk might.
func (r *rig) vandalize(random *rand.Rand) {
	files := r.files(r.cfg.Dirs[0])
	var paths []string
	for path, data := range files {
		if name := filepath.Base(path); len(data) > 0 && name != identityName && name != reserveName {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	path := paths[random.IntN(len(paths))]
	data := []byte(files[path])
	at := random.IntN(len(data))
	hit := data[at:min(len(data), at+1+random.IntN(3000))]
	switch random.IntN(6) {
	case 0:
		r.must(r.machine.FS().Remove(path))
		return
	case 1:
		data = data[:at]
	case 2:
		clear(hit)
	case 3:
		for i := range hit {
			hit[i] = byte(random.Uint32())
		}
	default:
		hit[0] ^= 1 << random.IntN(8)
	}
	r.must(netio.WriteFile(r.machine.FS(), path, data))
}

func TestSalvageAccountsForEveryOffsetWhateverTheDamage(t *testing.T) {
	for seed := range *salvageSeeds {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t, seed)
		r.policy.SegmentBytes = 4 << (10 + random.IntN(6))
		r.boot()
		l, history := r.log(0), newTangle(random, 120)
		for piece := range slices.Chunk(history.written, 1+random.IntN(30)) {
			if r.write(l, piece...); random.IntN(6) == 0 {
				r.checkpoint(l)
			}
		}
		if random.IntN(2) == 0 {
			r.stop()
		} else {
			r.machine.PowerCut()
		}
		for range random.IntN(5) {
			r.vandalize(random)
		}
		r.checkRescue(history)
		r.world.Close()
	}
}

func (r *rig) checkRescue(history tangle) {
	x, l := r.salvage()
	if x.SalvagePlan == nil {
		return // The checkpoint and the log's directory are both gone.
	}
	lost := func(at Offset) bool {
		return slices.ContainsFunc(x.lost(), func(s stretch) bool { return s.base <= at && at < s.next })
	}
	mended := func(at Offset, is func(Mend) bool) bool {
		return slices.ContainsFunc(x.Mends, func(m Mend) bool {
			return is(m) && m.ProducerID == history.written[at].ProducerID() && m.From <= at && at < m.Below
		})
	}
	held := map[Offset]bool{}
	for _, b := range r.read(l, &Cursor{}, l.Start()) {
		at := b.BaseOffset()
		if held[at] = true; lost(at) && !b.Control() && b.Count() > 0 || !lost(at) && !bytes.Equal(b, history.written[at]) {
			r.fatalf("offset %d holds what was never written there; found %+v", at, x.findings)
		}
	}
	for at := l.Start(); at < l.End(); at++ {
		if !held[at] && !lost(at) && !mended(at, func(m Mend) bool { return m.Dropped }) {
			r.fatalf("offset %d is missing from the log and from the account: %+v", at, x.findings)
		}
	}
	seen := r.committedKeys(l)
	for _, key := range seen {
		if _, ok := history.committed[key]; !ok {
			r.fatalf("aborted record %s is visible, after %+v", key, x.Mends)
		}
	}
	if x.log.EndInDoubt {
		return
	}
	// Damage to the very last commit passes for a torn write, as in recovery.
	if l.Start() != 0 || l.End() != Offset(len(history.written)) && !x.has(Torn) {
		r.fatalf("holds [%d,%d) of %d; found %+v", l.Start(), l.End(), len(history.written), x.findings)
	}
	for key, at := range history.committed {
		if !x.has(Torn) && !lost(at) && !slices.Contains(seen, key) && !mended(at, func(m Mend) bool { return m.Dropped || m.Fate == InDoubt }) {
			r.fatalf("committed record %s is hidden, after %+v and %+v", key, x.Mends, x.findings)
		}
	}
}

func FuzzALoneFileOfGarbage(f *testing.F) {
	sound := slices.Concat(series(recipe{}, 4, 1)...)
	huge := slices.Clone(sound)
	huge[8] = 0x7f
	for _, seed := range [][]byte{nil, sound, huge, sound[7:], slices.Repeat(sound[:batch.HeaderSize], 500), checkpointMagic.Header()} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := newRig(t, 1)
		defer r.world.Close()
		r.must(netio.WriteFile(r.machine.FS(), "/garbage", data))
		file := NewLoneFile(r.machine.FS(), "/garbage")
		end, next := Position(0), Offset(0)
		r.must(file.Sweep(Visitor{Batch: func(b Swept) error {
			if b.Position < end || b.BaseOffset() < next || !b.Intact() || !bytes.HasPrefix(data[b.Position:], b.Batch) {
				t.Fatalf("the batch at byte %d is unsound, or out of order", b.Position)
			}
			end, next = b.Position+Position(len(b.Batch)), b.NextOffset()
			return nil
		}}))
		r.must(file.Index(func(int, index.Entry, error) error { return nil }))
		r.must(file.Aborts(func(int, AbortEntry, error) error { return nil }))
		r.must(file.Journal(func(journal.Remnant) error { return nil }))
		if _, err := file.Checkpoint(); err != nil && !isDamage(err) {
			t.Fatal(err)
		}
	})
}
