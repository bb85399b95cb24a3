package peer

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
)

// A broker needs its port before it starts, and again when it restarts. These are
// below the range that the kernel picks from, so nothing gets one by chance meanwhile.
const firstPort, ports = 20_000, 10_000

var portsTried atomic.Int64

// freeAddr returns a loopback address that nothing listens on, and a new one each time.
func freeAddr() (string, error) {
	var err error
	for range 100 {
		addr := fmt.Sprint("127.0.0.1:", firstPort+(int64(os.Getpid())*100+portsTried.Add(1))%ports)
		var listener net.Listener
		if listener, err = net.Listen("tcp", addr); err == nil {
			return addr, listener.Close()
		}
	}
	return "", err
}
