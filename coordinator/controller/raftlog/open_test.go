package raftlog

import (
	"net/netip"
	"testing"

	"millrace/netio"
	"millrace/netio/simio"
)

// A frame that a start keeps is acknowledged, so damage to it is no longer a torn write.
func TestOpenMarksTheFramesThatItKeeps(t *testing.T) {
	fs := simio.NewWorld(simio.Config{}).NewMachine(netip.MustParseAddr("10.0.0.1")).FS()
	f := New(fs, "/", nil)
	if err := netio.WriteFile(fs, f.Path(), logWith(t, payloadOf(t, entriesFrame(1, 1, 4)))); err != nil {
		t.Fatal(err)
	}
	if err := f.Open(func() error { return nil }, nil); err != nil {
		t.Fatal(err)
	}
	data, _ := netio.ReadFile(fs, f.Path())
	data[len(data)-1]++
	if _, err := parseLog(data); err == nil {
		t.Error("the damage passed")
	}
}
