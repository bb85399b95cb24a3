package mirror

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	minBackoff = 20 * time.Millisecond
	maxBackoff = 3 * time.Second
	hushPeriod = time.Minute
)

// sleep reports whether ctx has outlasted it.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}

type backoff struct{ last time.Duration }

func (b *backoff) next() time.Duration {
	b.last = min(max(2*b.last, minBackoff), maxBackoff)
	return b.last/2 + rand.N(b.last/2)
}

// A limiter spaces out bytes, for any number of goroutines.
type limiter struct {
	rate   float64 // Bytes a second; 0 for no limit.
	mu     sync.Mutex
	paidBy time.Time
}

// charge returns how long to wait before moving more.
func (l *limiter) charge(bytes int, now time.Time) time.Duration {
	if l.rate == 0 || bytes == 0 {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// Some credit is kept, or every round trip would come off the rate.
	if earliest := now.Add(-burst); l.paidBy.Before(earliest) {
		l.paidBy = earliest
	}
	l.paidBy = l.paidBy.Add(time.Duration(float64(bytes) / l.rate * float64(time.Second)))
	return l.paidBy.Sub(now)
}

// A hush logs each lasting trouble once a minute. Its messages must be from a fixed set.
type hush struct {
	logger *slog.Logger
	mu     sync.Mutex
	said   map[string]time.Time
}

func (h *hush) warn(message string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.said[message]) < hushPeriod {
		return
	}
	if h.said == nil {
		h.said = map[string]time.Time{}
	}
	h.said[message] = time.Now()
	h.logger.Warn(message, args...)
}

func (h *hush) mended(warning, message string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, said := h.said[warning]; said {
		delete(h.said, warning)
		h.logger.Info(message)
	}
}
