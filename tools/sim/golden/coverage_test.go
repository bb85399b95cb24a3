package golden

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"millrace/coordinator/group/state"
	"millrace/coordinator/metadata"
	"millrace/coordinator/txn"
	"millrace/engine/batch"
	"millrace/tools/sim"
)

const addEdition = "no fixture has it. Add an edition, as doc.go says"

var (
	// What tells one file of a kind from another: a partition's name, and numbers.
	partitionName = regexp.MustCompile(`logs/.*-[\w-]{22}`)
	digits        = regexp.MustCompile(`\d+`)
	magic         = regexp.MustCompile(`^[A-Z]{8}`)
)

// fileKinds returns the shape of each file's path, with its magic and version if it has them.
func (d disks) fileKinds() map[string]bool {
	kinds := map[string]bool{}
	for name, data := range d {
		kind := digits.ReplaceAllString(partitionName.ReplaceAllString(name, "logs/PARTITION"), "N")
		if len(data) >= 12 && magic.Match(data) {
			kind += fmt.Sprintf(" (%s version %d)", data[:8], binary.BigEndian.Uint32(data[8:]))
		}
		kinds[kind] = true
	}
	return kinds
}

func keptFileKinds(t *testing.T) (kinds string) {
	for _, stem := range fixtures(t) {
		for kind := range load(t, stem).fileKinds() {
			kinds += "\n" + kind + "\n"
		}
	}
	return kinds
}

func TestEveryFileThatIsWrittenTodayIsInAFixture(t *testing.T) {
	kept := keptFileKinds(t)
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			for kind := range story(t).fileKinds() {
				if !strings.Contains(kept, "\n"+kind+"\n") && !strings.HasSuffix(kind, ".tmp") {
					t.Errorf("%s: %s", kind, addEdition)
				}
			}
		})
	}
}

// The stories may not reach a new kind of file, but its magic has to be declared.
func TestEveryMagicIsInAFixture(t *testing.T) {
	kept, found := keptFileKinds(t), 0
	declaration := regexp.MustCompile(`(?i:magic)[^"\n]*"([A-Z]{8})"`)
	source := os.DirFS("../../..")
	for _, dir := range []string{"engine", "coordinator", "broker"} {
		check(t, fs.WalkDir(source, dir, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
				return err
			}
			code, err := fs.ReadFile(source, name)
			for _, match := range declaration.FindAllSubmatch(code, -1) {
				if found++; !strings.Contains(kept, "("+string(match[1])) {
					t.Errorf("%s of %s: %s", match[1], name, addEdition)
				}
			}
			return err
		}))
	}
	if found == 0 {
		t.Error("no magic was found in the source")
	}
}

func TestEveryMetadataRecordIsInAFixture(t *testing.T) {
	kinds, formats := map[int64]bool{}, map[int16]bool{}
	for _, stem := range fixtures(t) {
		log := inspectMetadata(t, load(t, stem)[metadataLog])
		formats[log.Snapshot.Image.Format()] = true
		for _, entry := range log.Entries {
			for _, r := range entry.Records {
				kind, _ := binary.Varint(metadata.EncodeRecords([]metadata.Record{r})[2:]) // After the version and the count.
				kinds[kind] = true
			}
		}
	}
	for kind := int64(0); ; kind++ {
		if _, err := metadata.DecodeRecords(entryOfKind(kind)); errors.Is(err, metadata.ErrNewer) {
			break
		} else if !kinds[kind] {
			t.Fatalf("a record of kind %d: %s", kind, addEdition)
		}
	}
	for format := metadata.Supported.Min; format <= metadata.Supported.Max; format++ {
		if !formats[format] {
			t.Errorf("a snapshot in cluster format %d: %s", format, addEdition)
		}
	}
}

// entryOfKind is an entry of version 1 with one record, cut short after its kind.
func entryOfKind(kind int64) []byte { return binary.AppendVarint([]byte{1, 2}, kind) }

// coordinators can each say whether they know a record. None gets one whole enough to load.
var coordinators = map[string]func(batch.Record) error{
	sim.TransactionsTopic: new(txn.Coordinator).Load,
	sim.OffsetsTopic: func(r batch.Record) error {
		_, _, err := state.Decode(r)
		return err
	},
}

// stateRecord has a key of empty names, and a value that is only its version.
func stateRecord(kind, version uint16) batch.Record {
	return batch.Record{Key: append(binary.BigEndian.AppendUint16(nil, kind), make([]byte, 32)...), Value: binary.BigEndian.AppendUint16(nil, version)}
}

// newestVersions asks a coordinator for the kinds of record that it knows, and the newest version of each.
func newestVersions(topic string) map[uint16]uint16 {
	newest := map[uint16]uint16{}
	for kind := range uint16(math.MaxInt16) {
		for v := uint16(0); v < math.MaxInt8 && !errors.Is(coordinators[topic](stateRecord(kind, v)), metadata.ErrNewer); v++ {
			newest[kind] = v
		}
	}
	return newest
}

func TestEveryCoordinatorsRecordIsInAFixture(t *testing.T) {
	var kept string
	for _, stem := range fixtures(t) {
		kept += transcriptOf(t, stem)
	}
	for topic := range coordinators {
		for kind, version := range newestVersions(topic) {
			onlyKafkas := topic == sim.OffsetsTopic && kind == 0 // Its oldest key of an offset.
			if want := stateKind(topic, kind, version); !onlyKafkas && !strings.Contains(kept, want) {
				t.Errorf("%s: %s", strings.TrimSuffix(want, "."), addEdition)
			}
		}
	}
}

// The story cannot see a journal being written back, which would leave nothing to replay.
func TestEveryCrashedFixtureNeedsItsJournal(t *testing.T) {
	for _, stem := range fixtures(t) {
		var holders []string
		for name, data := range load(t, stem) {
			if bytes.Contains(data, []byte(onlyJournaled)) {
				holders = append(holders, name)
			}
		}
		if strings.HasSuffix(stem, "crashed") && (len(holders) != 1 || !strings.Contains(holders[0], "/journals/")) {
			t.Errorf("%s has %q in %v", stem, onlyJournaled, holders)
		}
	}
}
