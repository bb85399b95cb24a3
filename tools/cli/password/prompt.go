package password

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/term"
)

// ErrNoTerminal is Prompt's error when there is nobody to ask.
var ErrNoTerminal = errors.New("there is no terminal to ask at")

// Prompt asks at the process's terminal, without echo. It leaves stdin alone, which may hold data.
func Prompt(ctx context.Context, question string) (string, error) {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return "", ErrNoTerminal
	}
	defer tty.Close() //nolint:errcheck // Nothing is buffered.
	fd := int(tty.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return "", ErrNoTerminal
	}
	fmt.Fprint(tty, question)
	defer fmt.Fprintln(tty)

	// The read cannot be cancelled, so an interrupt leaves it behind.
	var typed []byte
	read := make(chan error, 1)
	go func() {
		var err error
		typed, err = term.ReadPassword(fd)
		read <- err
	}()
	select {
	case <-ctx.Done():
		return "", errors.Join(context.Cause(ctx), term.Restore(fd, before))
	case err := <-read:
		if err != nil {
			return "", fmt.Errorf("cannot read the password: %w", err)
		}
		return string(typed), check(string(typed))
	}
}

// PromptTwice guards a new password against a slip of the finger.
func PromptTwice(ctx context.Context, question string) (string, error) {
	first, err := Prompt(ctx, question)
	if err != nil {
		return "", err
	}
	second, err := Prompt(ctx, "The same again: ")
	if err == nil && first != second {
		return "", errors.New("the two passwords differ")
	}
	return second, err
}
