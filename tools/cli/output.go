package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"millrace/tools/cli/display"
)

// maxNameRunes keeps one long name from widening a whole table.
const maxNameRunes = 255

// errOutputClosed ends a command quietly: its reader has all that it wants.
var errOutputClosed = errors.New("the output was closed")

type table = display.Table

// print writes a command's result in the format that was asked for.
func (s *shared) print(cmd *cobra.Command, document any, rows table) error {
	if s.wantsJSON() {
		return outputError(display.NewJSONEncoder(cmd.OutOrStdout()).Encode(document))
	}
	return outputError(rows.Write(cmd.OutOrStdout()))
}

func outputError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.EPIPE):
		return errOutputClosed
	default:
		return fmt.Errorf("cannot write the output: %w", err)
	}
}

// notef writes a line of progress to stderr.
func notef(cmd *cobra.Command, format string, args ...any) {
	if canRedraw() {
		fmt.Fprint(cmd.ErrOrStderr(), eraseLine) // A progress may stand there.
	}
	fmt.Fprintln(cmd.ErrOrStderr(), display.Escape(fmt.Sprintf(format, args...)))
}

func decimal[N int | int16 | int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// counted writes "1 record" or "1,200 records".
func counted[N int | int32 | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// optional writes a number that may be unknown.
func optional[N int | int16 | int64](n *N) string {
	if n == nil {
		return "-"
	}
	return decimal(*n)
}

func optionalName(name *string) string {
	if name == nil {
		return "-"
	}
	return clipped(*name)
}

func clipped(name string) string {
	if short := fmt.Sprintf("%.*s", maxNameRunes, name); short != name {
		return short + "..."
	}
	return name
}

// ranges writes sorted numbers as "0-2,5".
func ranges(numbers []int32) string {
	var runs []string
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[n-1]+1 {
			n++
		}
		run := decimal(numbers[0])
		if n > 1 {
			run += "-" + decimal(numbers[n-1])
		}
		runs, numbers = append(runs, run), numbers[n:]
	}
	return strings.Join(runs, ",")
}
