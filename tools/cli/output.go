package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"syscall"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"millrace/tools/cli/display"
)

// errOutputClosed ends a command quietly: its reader has all that it wants.
var errOutputClosed = errors.New("the output was closed")

// A table is rows of cells, not yet escaped. An empty row starts a new block,
// whose columns are aligned afresh.
type table [][]string

// print writes a command's result in the format that was asked for.
func (s *shared) print(cmd *cobra.Command, document any, rows table) error {
	if s.wantsJSON() {
		return outputError(newJSONEncoder(cmd.OutOrStdout()).Encode(document))
	}
	return outputError(rows.write(cmd.OutOrStdout()))
}

func (t table) write(out io.Writer) error {
	var text bytes.Buffer
	for _, row := range t {
		for i, cell := range row {
			if i > 0 {
				text.WriteByte('\t')
			}
			text.WriteString(display.Escape(cell))
		}
		text.WriteByte('\n')
	}
	aligned := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := text.WriteTo(aligned); err != nil {
		return err
	}
	return aligned.Flush()
}

func newJSONEncoder(out io.Writer) *json.Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder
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
