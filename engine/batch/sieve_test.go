package batch

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestSiftedRecordsKeepTheirOffsetsAndTimes(t *testing.T) {
	var sieve Sieve
	rapid.Check(t, func(t *rapid.T) {
		builder := Builder{Codec: Codec(rapid.IntRange(0, 4).Draw(t, "codec")), Producer: &Producer{ID: 7, Epoch: 2, BaseSequence: 40}}
		for _, r := range drawRecords(t) {
			builder.Add(r)
		}
		b := builder.Build()
		if b.Place(1000, 3); rapid.Bool().Draw(t, "append time") {
			b.Stamp(77)
		}
		want, span, horizon := readWithFranzGo(t, b), b.NextOffset(), int64(NoHorizon)
		for range 2 { // A batch is met by many passes.
			var stay []Record
			sift := sieve.Sift
			if b.Codec() != None && rapid.Bool().Draw(t, "stream") {
				sift = sieve.siftStream
			}
			kept, err := sift(b, func(k Keyed) bool {
				r := want[0]
				if want = want[1:]; !reflect.DeepEqual(k, Keyed{r.Offset, r.Key, r.Value == nil}) {
					t.Fatalf("%+v was shown as %+v", r, k)
				}
				keep := rapid.Bool().Draw(t, "keep")
				if keep {
					stay = append(stay, r)
				}
				return keep
			})
			if err != nil || int(kept) != len(stay) {
				t.Fatalf("kept %d of %d: %v", kept, len(stay), err)
			}
			if horizon == NoHorizon {
				horizon = rapid.Int64Min(NoHorizon).Draw(t, "horizon")
			}
			b, want = sieve.Rebuild(b, horizon), stay
			if got := readWithFranzGo(t, b); !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
			if !b.Intact() || b.BaseOffset() != 1000 || b.NextOffset() != span || b.LeaderEpoch() != 3 || b.ProducerID() != 7 || b.BaseSequence() != 40 {
				t.Fatalf("the header has changed: %x", b[:HeaderSize])
			}
			wantHeaderOf(t, b, want, builder.Codec, horizon)
		}
	})
}

func wantHeaderOf(t *rapid.T, b Batch, records []Record, codec Codec, horizon int64) {
	if len(records) == 0 {
		if len(b) != HeaderSize || b.Codec() != None || b.DeleteHorizon() != NoHorizon {
			t.Fatalf("an empty batch is %x", b)
		}
		return
	}
	times := []int64{noTimestamp}
	for _, r := range records {
		times = append(times, r.Timestamp)
	}
	if b.Codec() != codec || b.DeleteHorizon() != horizon || b.MaxTimestamp() != slices.Max(times) {
		t.Fatalf("codec %v, horizon %d, max timestamp %d", b.Codec(), b.DeleteHorizon(), b.MaxTimestamp())
	}
}

func TestAProducerCannotSetTheDeleteHorizon(t *testing.T) {
	records := []Record{{Timestamp: 5, Key: []byte("k")}}
	for _, appendTime := range []bool{false, true} {
		b, rules := build(None, records...), lenient()
		b[atFlags] |= deleteHorizonFlag
		b.seal()
		rules.AppendTime = appendTime
		b, fault := check(new(Checker), b, rules)
		if fault != nil || !b.Intact() || b.DeleteHorizon() != NoHorizon {
			t.Fatalf("fault %v, batch %x", fault, b)
		}
		wantRecords(t, b, records)
	}
}
