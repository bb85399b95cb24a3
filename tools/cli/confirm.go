package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"millrace/tools/cli/display"
)

var (
	errUnconfirmed = errors.New("nothing was changed; run it again with --yes to go ahead")
	errDeclined    = errors.New("nothing was changed")
)

// declareYes is for every command that calls confirm.
func declareYes(cmd *cobra.Command) {
	cmd.Flags().BoolP("yes", "y", false, "go ahead without asking; needed unless stdin is a terminal")
}

func confirmed(cmd *cobra.Command) bool {
	yes, _ := cmd.Flags().GetBool("yes")
	return yes
}

// confirm returns nil if the user accepts a loss, by --yes or at a prompt. People take
// their time, so it must not run under a timeout.
func confirm(cmd *cobra.Command, loss ...string) error {
	return confirmOr(cmd, nil, loss, func() error { return nil })
}

// confirmShown is confirm with a preview, which is the command's output if there is nobody to ask.
func (s *shared) confirmShown(cmd *cobra.Command, document any, rows table, loss ...string) error {
	return confirmOr(cmd, rows, loss, func() error { return s.print(cmd, document, rows) })
}

func confirmOr(cmd *cobra.Command, preview table, loss []string, unattended func() error) error {
	if confirmed(cmd) {
		return nil
	}
	// The question goes to the terminal itself, since stdout and stderr may be redirected.
	if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer tty.Close() //nolint:errcheck // Nothing is buffered.
		if isTerminal(os.Stdin) {
			return prompt(cmd.Context(), tty, preview, loss)
		}
	}
	for _, line := range loss {
		notef(cmd, "%s", line)
	}
	if err := unattended(); !errors.Is(err, errOutputClosed) {
		return cmp.Or(err, errUnconfirmed)
	}
	return errUnconfirmed
}

func prompt(ctx context.Context, tty io.Writer, preview table, loss []string) error {
	if err := preview.Write(tty); err != nil {
		return err
	}
	for _, line := range loss {
		fmt.Fprintln(tty, display.Escape(line))
	}
	fmt.Fprint(tty, "Go ahead? [y/N] ")
	// The read cannot be cancelled, so an interrupt leaves it behind.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadSlice('\n')
		answers <- strings.ToLower(strings.TrimSpace(string(line)))
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(tty)
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	}
	return errDeclined
}

// confirmEach asks once about all the names. The loss of one may be empty.
func confirmEach(cmd *cobra.Command, s *shared, names []string, lossOf func(context.Context, *cluster, string) (string, error)) error {
	if confirmed(cmd) {
		return nil
	}
	return s.connected(cmd, func(cmd *cobra.Command, c *cluster) error {
		var losses []string
		for _, name := range names {
			loss, err := await(cmd.Context(), c, func(ctx context.Context, c *cluster) (string, error) { return lossOf(ctx, c, name) })
			if err != nil {
				return err
			}
			if loss != "" {
				losses = append(losses, loss)
			}
		}
		if len(losses) == 0 {
			return nil
		}
		return confirm(cmd, losses...)
	})
}
