package web

import (
	"crypto/sha256"
	"sync"
	"time"

	"millrace/broker"
)

const (
	maxPasses        = 1024
	maxPassesPerUser = 32
)

// A pass stands for a password that has been checked.
type pass struct {
	visitor broker.Visitor
	digest  []byte // Of the password, if the key is no secret.
	expires time.Time
}

// A passKey is a hash, so that the time of a lookup says nothing of a secret key.
type passKey = [sha256.Size]byte

// passes is a bounded table. A user who logs in again and again loses only its own.
type passes struct {
	lifetime time.Duration
	now      func() time.Time

	mu   sync.Mutex
	held map[passKey]pass
}

func newPasses(lifetime time.Duration) *passes {
	return &passes{lifetime: lifetime, now: time.Now, held: map[passKey]pass{}}
}

// find returns no pass that has expired, or whose visitor has been revoked.
func (ps *passes) find(key string) (pass, bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p, ok := ps.held[sha256.Sum256([]byte(key))]
	return p, ok && ps.now().Before(p.expires) && p.visitor.Err() == nil
}

func (ps *passes) add(key string, p pass) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.trim(maxPassesPerUser, func(other pass) bool { return other.visitor.User() == p.visitor.User() })
	ps.trim(maxPasses, func(pass) bool { return true })
	p.expires = ps.now().Add(ps.lifetime)
	ps.held[sha256.Sum256([]byte(key))] = p
}

// trim drops the oldest of the passes that count, if they are at their limit.
func (ps *passes) trim(limit int, counts func(pass) bool) {
	var oldest passKey
	n := 0
	for key, p := range ps.held {
		if !counts(p) {
			continue
		}
		if n++; n == 1 || p.expires.Before(ps.held[oldest].expires) {
			oldest = key
		}
	}
	if n >= limit {
		delete(ps.held, oldest)
	}
}

func (ps *passes) drop(key string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.held, sha256.Sum256([]byte(key)))
}
