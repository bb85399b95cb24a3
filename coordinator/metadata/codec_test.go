package metadata

import (
	"bytes"
	"encoding/hex"
	"errors"
	"testing"
)

// These bytes are on users' disks. A change to either needs a new kind or version.
const (
	storedRecords = "01140002020261888e010272000400000606612e62010000000000000000000000000000000204020408000801000000" +
		"0000000000000000000000000202040402080a010000000000000000000000000000000218726574656e74696f6e2e6d" +
		"7302350608676f6e65020000000000000000000000000000000204020408000c02000000000000000000000000000000" +
		"0e0202000000000000000000000000000000020102166c6f672e726f6c6c2e6d7302370404040014"
	storedSnapshot = "01041402040202020261888e01027204040000020102166c6f672e726f6c6c2e6d7302370206612e6201000000000000" +
		"0000000000000000000218726574656e74696f6e2e6d7302350402000004020404020404000004040204040202040200" +
		"0000000000000000000000000000"
)

func TestEncodingIsStable(t *testing.T) {
	if got := hex.EncodeToString(EncodeRecords(history())); got != storedRecords {
		t.Errorf("records: %s", got)
	}
	if got := hex.EncodeToString(after(t, Empty(), history()...).Snapshot()); got != storedSnapshot {
		t.Errorf("snapshot: %s", got)
	}
}

func TestBadEncodingsAreRefused(t *testing.T) {
	data := EncodeRecords(history())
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
	f.Add(EncodeRecords(history()))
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
	f.Add(after(f, Empty(), history()...).Snapshot())
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := Restore(data); err == nil {
			wantRestorable(t, m)
		}
	})
}
