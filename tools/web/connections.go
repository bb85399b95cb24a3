package web

import (
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
)

// connectionLimit keeps HTTP clients from using up the broker's descriptors. A newcomer
// always gets in, so that others cannot shut out a health check. It takes the place of the
// connection that has been idle longest, or else of the oldest request.
type connectionLimit struct {
	limit int

	mu         sync.Mutex
	idle, busy []net.Conn // Oldest first.
}

func (l *connectionLimit) track(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch known := remove(&l.idle, conn) || remove(&l.busy, conn); {
	case state == http.StateNew:
		l.makeRoom()
		l.idle = append(l.idle, conn)
	case known && state == http.StateIdle:
		l.idle = append(l.idle, conn)
	case known && state == http.StateActive:
		l.busy = append(l.busy, conn)
	}
}

// makeRoom spares idle connections while they are few, since the newest have yet to send
// their first request.
func (l *connectionLimit) makeRoom() {
	if len(l.idle)+len(l.busy) < l.limit {
		return
	}
	from := &l.busy
	if len(l.idle) > l.limit/4 {
		from = &l.idle
	}
	_ = bare((*from)[0]).Close()
	*from = slices.Delete(*from, 0, 1)
}

func remove(list *[]net.Conn, conn net.Conn) bool {
	i := slices.Index(*list, conn)
	if i >= 0 {
		*list = slices.Delete(*list, i, i+1)
	}
	return i >= 0
}

// bare is the connection under any TLS, whose own Close may wait for the client.
func bare(conn net.Conn) net.Conn {
	if session, ok := conn.(*tls.Conn); ok {
		return session.NetConn()
	}
	return conn
}
