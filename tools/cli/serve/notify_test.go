package serve

import (
	"errors"
	"testing"
	"time"
)

// scriptedLifetime answers each call of Ready with the next of its states.
type scriptedLifetime struct {
	states        chan error
	started, done chan struct{}
}

func (s scriptedLifetime) Ready() error             { return <-s.states }
func (s scriptedLifetime) Started() <-chan struct{} { return s.started }
func (s scriptedLifetime) Done() <-chan struct{}    { return s.done }

func TestSystemdDoesNotWaitForOtherNodes(t *testing.T) {
	node := scriptedLifetime{make(chan error), make(chan struct{}), make(chan struct{})}
	defer close(node.done)
	ticks, patience, messages := make(chan time.Time), make(chan time.Time), make(chan string)
	go reportLifetime(node, ticks, patience, func(message string) error {
		messages <- message
		return nil
	})
	expect := func(state error, want string) {
		t.Helper()
		node.states <- state
		if got := <-messages; got != want {
			t.Fatalf("systemd heard %q, want %q", got, want)
		}
	}
	waiting := errors.New("waiting for n2\nREADY=1")

	ticks <- time.Time{}
	expect(waiting, `STATUS=Not ready: waiting for n2\nREADY=1`)
	patience <- time.Time{}
	expect(waiting, "READY=1\n"+`STATUS=Not ready: waiting for n2\nREADY=1`)
	close(node.started)
	expect(nil, "READY=1\nSTATUS=Serving")
}
