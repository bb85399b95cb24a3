package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
)

// The simulator's work takes no time, so this quota is tested on a real node. It allows
// a nanosecond a second, which any request overdraws.
func TestRequestTimeIsChargedToItsUserAlone(t *testing.T) {
	s := startSecured(t, nil)
	s.addUser("greedy")
	s.addUser("modest")
	s.setQuota("greedy", access.RequestTime, 1e-7)
	throttle := func(a *adminConn) int32 { return askAdmin[*kmsg.MetadataResponse](a, 12, metadataFor()).ThrottleMillis }

	greedy := s.dialAs("greedy")
	// The first may be paid for by what a budget saves up. The second waits for its turn,
	// which the work of waiting must not put off.
	if first, second := throttle(greedy), throttle(greedy); first+second == 0 {
		t.Error("the user over its quota was not told to pause")
	}
	if millis := throttle(s.dialAs("modest")); millis != 0 {
		t.Errorf("its neighbour was told to pause for %d ms", millis)
	}

	s.setQuota("greedy", access.RequestTime, 0)
	if millis := throttle(greedy); millis != 0 {
		t.Errorf("without a quota, it was told to pause for %d ms", millis)
	}
}
