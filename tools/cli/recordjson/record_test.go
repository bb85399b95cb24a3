package recordjson

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestATimeThatTheClientWrapsIsPrintedAsItIs(t *testing.T) {
	for millis, want := range map[int64]string{
		-1:                    "1969-12-31T23:59:59.999Z",
		1_700_000_000_123:     "2023-11-14T22:13:20.123Z",
		253_402_300_799_999:   "9999-12-31T23:59:59.999Z",
		-62_135_596_800_000:   "0001-01-01T00:00:00.000Z",
		1_700_000_000_000_000: "55840-11-08T22:13:20.000Z", // Microseconds, by a producer's mistake.
	} {
		if got := Timestamp(&kgo.Record{Timestamp: time.Unix(0, millis*1e6)}); got != want {
			t.Errorf("%d gave %s, not %s", millis, got, want)
		}
	}
}
