package traffic

import (
	"testing"

	"millrace/ci/history"
)

func TestOnlyAWholeRecordInItsPartitionIsIdentified(t *testing.T) {
	here, id := place{"orders", 1}, history.ID{Writer: 2, Sequence: 345}
	value := here.value(id)
	if got, err := here.identify(value); got != id || err != nil {
		t.Errorf("%q is %v (%v)", value, got, err)
	}
	for _, wrong := range [][]byte{nil, value[:len(value)-1], append(here.value(id), 0), place{"orders", 0}.value(id)} {
		if got, err := here.identify(wrong); err == nil {
			t.Errorf("%q passed for %v", wrong, got)
		}
	}
}
