package broker

import (
	"context"
	"time"
)

// A probe asks a loop or a disk a question that it may never answer. It has one question
// out at most, so nothing piles up behind whatever is stuck, and it keeps the last answer.
type probe[T any] struct {
	ask   func(answer func(T))
	clock func() time.Duration

	last    T
	asked   time.Duration
	took    time.Duration       // For the last answer, or for the one that is out, so far.
	answers chan timedAnswer[T] // Nil unless a question is out.
}

type timedAnswer[T any] struct {
	value T
	at    time.Duration
}

// send asks, unless the last question is still out.
func (p *probe[T]) send() {
	if p.poll(); p.stuck() {
		return
	}
	answers := make(chan timedAnswer[T], 1)
	p.answers, p.asked = answers, p.clock()
	p.ask(func(value T) { answers <- timedAnswer[T]{value, p.clock()} })
}

// await follows send, and returns when the answer has come or ctx is done.
func (p *probe[T]) await(ctx context.Context) {
	select {
	case a := <-p.answers:
		p.take(a)
	case <-ctx.Done():
		p.took = p.clock() - p.asked
		p.poll()
	}
}

func (p *probe[T]) poll() {
	select {
	case a := <-p.answers:
		p.take(a)
	default:
	}
}

func (p *probe[T]) take(a timedAnswer[T]) { p.last, p.took, p.answers = a.value, a.at-p.asked, nil }

func (p *probe[T]) stuck() bool { return p.answers != nil }
