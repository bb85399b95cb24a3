package auth

import (
	"crypto/sha256"
	"time"
)

const (
	// freeFailures cost only the base delay. Each one after them doubles it, up to
	// maxDoublings times, and never beyond longestDelay.
	freeFailures = 4
	maxDoublings = 5
	longestDelay = 5 * time.Second

	// Failures are forgotten after one or two generations without another. A
	// generation ends early if it fills.
	generationLength  = time.Minute
	generationEntries = 4096
)

// Failures says how long the verdict on a login is held back.
//
// A failure waits the longer, the more its source has failed. If only failures waited,
// a guesser could take a short silence for a no. So once a source has failed often for
// one name, its successes for that name wait just as long. Nothing is ever refused, and
// no other source is slowed, so nobody can be locked out.
type Failures struct {
	// Base is the delay of a first failure. Zero turns every delay off.
	Base time.Duration

	recent, older map[suspect]int
	turnover      time.Duration
}

// A suspect is a source, with or without a name. That is hashed, as it may be a password.
type suspect struct {
	source Source
	name   [8]byte
}

// Delay records a verdict, reached at now, and returns how long to hold it.
func (f *Failures) Delay(now time.Duration, source Source, name string, failed bool) time.Duration {
	f.age(now)
	digest := sha256.Sum256([]byte(name))
	anyName, thisName := suspect{source: source}, suspect{source, [8]byte(digest[:8])}
	doublings := min(max(f.count(anyName)+1-freeFailures, 0), maxDoublings)
	delay := max(f.Base, min(min(f.Base, longestDelay)<<doublings, longestDelay))
	if failed {
		f.recent[anyName], f.recent[thisName] = f.count(anyName)+1, f.count(thisName)+1
		return delay
	}
	if f.count(thisName) < freeFailures {
		delay = 0
	}
	delete(f.recent, thisName)
	delete(f.older, thisName)
	return delay
}

func (f *Failures) count(s suspect) int { return max(f.recent[s], f.older[s]) }

func (f *Failures) age(now time.Duration) {
	if f.recent != nil && now < f.turnover && len(f.recent) < generationEntries {
		return
	}
	f.older, f.recent = f.recent, map[suspect]int{}
	if now >= f.turnover+generationLength {
		f.older = nil
	}
	f.turnover = now + generationLength
}
