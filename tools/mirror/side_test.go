package mirror

import (
	"errors"
	"net"
	"testing"
	"time"
)

func TestAnAddressThatIsNoLongerUsedIsLetGo(t *testing.T) {
	s, _ := twoSites(t)
	address := s.endpoint.Seeds[0]
	var first, second *conn
	must(t, s.with(s.ctx, address, func(c *conn) error { first = c; return nil }))
	must(t, s.with(s.ctx, address, func(c *conn) error { second = c; return nil }))
	if first != second {
		t.Fatal("a fresh connection was not used again")
	}

	first.idleSince = time.Now().Add(-2 * maxIdleTime)
	s.takeIdle("another:9092")
	if err := first.socket.Close(); !errors.Is(err, net.ErrClosed) || len(s.idle) > 0 {
		t.Fatalf("closing it gives %v, and %d addresses are kept", err, len(s.idle))
	}
}
