package load

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestCheckFindsEachKindOfFault(t *testing.T) {
	// The first run sent offset 2 in vain, and the second wrote it anew.
	earlier := account{Topic: Topic{Name: "orders"}, runStarts: []int64{0}}
	now := account{Topic: earlier.Topic, runStarts: []int64{0, 2}, promised: 3, sent: 4}
	v := now.value
	for name, tc := range map[string]struct {
		log   [][]byte
		sound bool
	}{
		"all that was promised": {[][]byte{v(0), v(1), v(2)}, true},
		"all that was sent":     {[][]byte{v(0), v(1), v(2), v(3)}, true},
		"lost":                  {[][]byte{v(0), v(1)}, false},
		"invented":              {[][]byte{v(0), v(1), v(2), v(3), v(4)}, false},
		"repeated":              {[][]byte{v(0), v(1), v(2), v(2)}, false},
		"reordered":             {[][]byte{v(1), v(0), v(2)}, false},
		"revived":               {[][]byte{v(0), v(1), earlier.value(2)}, false},
		"damaged":               {[][]byte{v(0), append(v(1), 0), v(2)}, false},
	} {
		var fetched kgo.FetchPartition
		for offset, value := range tc.log {
			fetched.Records = append(fetched.Records, &kgo.Record{Offset: int64(offset), Value: value})
		}
		a := now
		_, err := a.checkRecords(0, fetched)
		if err = errors.Join(err, a.checkEnd(int64(len(tc.log)))); (err == nil) != tc.sound {
			t.Errorf("%s: the check reported %v", name, err)
		}
	}
}
