package metadata

import (
	"bytes"
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"testing"
)

// These bytes are on users' disks. A change to either needs a new kind or version.
const (
	storedRecords = "012c0002020261888e0102720000000000000000040000000000000000000606612e62010000000000000000000000000000000204020408" +
		"0008010000000000000000000000000000000202040402080a010000000000000000000000000000000218726574656e74696f6e2e6d7302" +
		"350608676f6e65020000000000000000000000000000000204020408000c020000000000000000000000000000000e020200000000000000" +
		"0000000000000000020102166c6f672e726f6c6c2e6d730237040404001410026702026b027604000602026302027206633a320802030000" +
		"000000000000000000000000000002ffffffffffffffffff010a000800000000000000000016082000180100000000000000000000000000" +
		"00000002000002040400021e0100000000000000000000000000000002040604081a06060100000000000000000000000000000002020003" +
		"0000000000000000000000000000001a06060100000000000000000000000000000002040200000000000000000000000000000000140404" +
		"120404021c010000000000000000000000000000000002"
	storedSnapshot = "010008140c020602020261888e010272000000000000000200000204000000000000000000040202000602026302027206633a3208020300" +
		"00000000000000000000000000000002ffffffffffffffffff010a06000000020102166c6f672e726f6c6c2e6d7302370206612e62010000" +
		"000000000000000000000000000218726574656e74696f6e2e6d730235040206060402040202000000000400000000000000000000000000" +
		"0000000000000000000000000000000000000000000202080606040202020002060206020206030000000000000000000000000000000600" +
		"0000000000000000000000000000000000000000000000000000000000000000000204020000000000000000000000000000000202670202" +
		"6b0276"

	secureRecords = "0210000a020265020600000000000000002204040602740c557365723a61022a0606040602740c557365723a62022a06" +
		"062402040602740c557365723a62022a06062602610202804002014001010101010101010101010101010101010101010101010101010101" +
		"0101010140010101010101010101010101010101010101010101010101010101010101010107000000000000000000000000000000000000" +
		"0000000000000000000000000028027202028040020240020202020202020202020202020202020202020202020202020202020202020240" +
		"0202020202020202020202020202020202020202020202020202020202020202000000000000000000000000000000000000000000000000" +
		"0000000000000000041061636c2e6d6f64650e656e666f7263651673757065722e75736572730c557365723a722a04026102000000808080" +
		"80808080f07f008080808080808084800100002c026104612e06082e0202610a"
	secureSnapshot = "0200040004020402000000000000000000020000000a02026502060000000000000000040000000201041061636c2e6d" +
		"6f64650e656e666f7263651673757065722e75736572730c557365723a720000000202040602740c557365723a61022a0606070000000000" +
		"0000000000000000000000000000000000000000000000000000040402610202804002014001010101010101010101010101010101010101" +
		"0101010101010101010101010140010101010101010101010101010101010101010101010101010101010101010102027202028040020240" +
		"0202020202020202020202020202020202020202020202020202020202020202400202020202020202020202020202020202020202020202" +
		"02020202020202020204020402610200000080808080808080f07f0080808080808080848001000002026104612e0608020202610a"
)

func TestEncodingIsStable(t *testing.T) {
	first, all := firstFormat(), everyKind()
	for _, c := range []struct {
		what string
		data []byte
		want string
	}{
		{"records", EncodeRecords(first), storedRecords},
		{"snapshot", after(t, Empty(), first...).Snapshot(), storedSnapshot},
		{"secure records", EncodeRecords(all[len(first):]), secureRecords},
		{"secure snapshot", after(t, after(t, Empty(), &RegisterBroker{ID: 1}), all[len(first):]...).Snapshot(), secureSnapshot},
	} {
		if got := hex.EncodeToString(c.data); got != c.want {
			t.Errorf("%s: %s", c.what, got)
		}
	}
}

func TestFirstFormatIsStillRead(t *testing.T) {
	if got, err := DecodeRecords(EncodeRecords(firstFormat())); err != nil || !reflect.DeepEqual(got, firstFormat()) {
		t.Errorf("got %+v: %v", got, err)
	}
	wantRestorable(t, after(t, Empty(), firstFormat()...))
}

func TestEveryKindSurvivesEncoding(t *testing.T) {
	records, covered := slices.Concat(everyKind(), movedReplica(6), rewoundMirror()), map[reflect.Type]bool{}
	for _, r := range records {
		covered[reflect.TypeOf(r)] = true
	}
	if got, err := DecodeRecords(EncodeRecords(records)); err != nil || !reflect.DeepEqual(got, records) || len(covered) != len(kinds) {
		t.Errorf("%d of %d kinds; decoding: %v", len(covered), len(kinds), err)
	}
	m := after(t, Empty(), records...)
	restored, err := Restore(m.Snapshot())
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(slices.Collect(restored.Brokers()), slices.Collect(m.Brokers())) || restored.counters != m.counters ||
		!reflect.DeepEqual(restored.Topic("a.b"), m.Topic("a.b")) {
		t.Errorf("restored %+v", restored.Topic("a.b"))
	}
}

func TestImpossiblePartitionsAreNotRestored(t *testing.T) {
	for name, spoil := range map[string]func(*Partition){
		"no home":              func(p *Partition) { p.Homes = p.Homes[:1] },
		"unknown broker":       func(p *Partition) { p.Replicas = []int32{1, 2, 9} },
		"stranger in the ISR":  func(p *Partition) { p.ISR = []int32{1, 4} },
		"leader out of sync":   func(p *Partition) { p.ISR = []int32{2, 3} },
		"lost yet in sync":     func(p *Partition) { p.Lost = []int32{2} },
		"eligible yet in sync": func(p *Partition) { p.Eligible = []int32{3} },
		"removing all":         func(p *Partition) { p.Removing = p.Replicas },
	} {
		s := newStory(t)
		spoil(partitionIn(&s.Image))
		if _, err := Restore(s.Snapshot()); !errors.Is(err, errMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestBadEncodingsAreRefused(t *testing.T) {
	data := EncodeRecords(everyKind())
	for n := range data {
		if _, err := DecodeRecords(data[:n]); err == nil {
			t.Errorf("the first %d bytes decode", n)
		}
	}
	if _, err := DecodeRecords(append(data, 0)); err == nil {
		t.Error("a trailing byte decodes")
	}
	for _, newer := range [][]byte{{formatVersion + 1, 0}, {formatVersion, 2, 100}} {
		if _, err := DecodeRecords(newer); !errors.Is(err, ErrNewer) {
			t.Errorf("%v: got %v", newer, err)
		}
	}
}

func wantRestorable(t *testing.T, m *Image) {
	t.Helper()
	data := m.Snapshot()
	if again, err := Restore(data); err != nil || !bytes.Equal(again.Snapshot(), data) {
		t.Fatalf("the image does not survive a snapshot: %v", err)
	}
}

func FuzzRecords(f *testing.F) {
	f.Add(EncodeRecords(everyKind()))
	f.Fuzz(func(t *testing.T, data []byte) {
		records, _ := DecodeRecords(data)
		d := Empty().Edit()
		for _, r := range records {
			_ = d.Apply(r)
		}
		wantRestorable(t, d.Freeze())
	})
}

func FuzzSnapshot(f *testing.F) {
	f.Add(after(f, Empty(), everyKind()...).Snapshot())
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := Restore(data); err == nil {
			wantRestorable(t, m)
		}
	})
}
