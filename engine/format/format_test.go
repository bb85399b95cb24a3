package format

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

const magic Magic = "MILLTEST"

func sample() []byte {
	w := Writer(magic.Header())
	w.Bool(true)
	w.Int32(-2)
	w.Int64(1 << 40)
	w.Text("größe")
	return w
}

func TestFieldsComeBack(t *testing.T) {
	r, err := magic.Unseal(Seal(sample()))
	if err != nil {
		t.Fatal(err)
	}
	if !r.Bool() || r.Int32() != -2 || r.Int64() != 1<<40 || r.Text() != "größe" || r.Finish() != nil {
		t.Fatal("a field changed")
	}
	if r.Int32() != 0 || !errors.Is(r.Finish(), ErrDamaged) {
		t.Fatal("reading past the end went unnoticed")
	}
}

func TestAnyFlipOrCutIsDamage(t *testing.T) {
	file := Seal(sample())
	for at := range file {
		flipped := slices.Clone(file)
		flipped[at] ^= 4
		for _, bad := range [][]byte{flipped, file[:at]} {
			if _, err := magic.Unseal(bad); !errors.Is(err, ErrDamaged) {
				t.Fatalf("byte %d: err %v", at, err)
			}
		}
	}
}

func TestANewerVersionIsRefusedAndIsNotDamage(t *testing.T) {
	file := sample()
	file[HeaderSize-1]++
	_, err := magic.Unseal(Seal(file))
	if err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "run a newer Millrace") {
		t.Fatalf("err %v", err)
	}
}

func TestALyingCountYieldsNothing(t *testing.T) {
	for _, lie := range []int32{-1, 5} {
		var w Writer
		w.Int32(lie)
		w.Int32(0)
		if r := NewReader(w); r.Count() != 0 || !r.Short() {
			t.Fatalf("a count of %d was believed", lie)
		}
	}
}
