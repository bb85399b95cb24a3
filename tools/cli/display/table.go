package display

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"
)

// A Table is rows of cells, not yet escaped. An empty row starts a new block,
// whose columns are aligned afresh.
type Table [][]string

// Write escapes the cells and aligns them.
func (t Table) Write(out io.Writer) error {
	var text bytes.Buffer
	for _, row := range t {
		for i, cell := range row {
			if i > 0 {
				text.WriteByte('\t')
			}
			text.WriteString(Escape(cell))
		}
		text.WriteByte('\n')
	}
	aligned := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := text.WriteTo(aligned); err != nil {
		return err
	}
	return aligned.Flush()
}

// NewJSONEncoder writes one document a line, each safe for a terminal.
func NewJSONEncoder(out io.Writer) *json.Encoder {
	encoder := json.NewEncoder(JSONWriter{To: out})
	encoder.SetEscapeHTML(false)
	return encoder
}

// A Format is the --output flag of a command that needs no broker.
type Format struct{ JSON bool }

// Declare adds the flag.
func (f *Format) Declare(flags *pflag.FlagSet) {
	flags.VarP(f, "output", "o", "`FORMAT` of the output: table or json")
}

// Print writes a result in this format.
func (f *Format) Print(out io.Writer, document any, rows Table) error {
	if f.JSON {
		return NewJSONEncoder(out).Encode(document)
	}
	return rows.Write(out)
}

func (f *Format) Type() string { return "choice" }

func (f *Format) String() string {
	if f.JSON {
		return "json"
	}
	return "table"
}

func (f *Format) Set(name string) error {
	if f.JSON = strings.EqualFold(name, "json"); !f.JSON && !strings.EqualFold(name, "table") {
		return errors.New("choose one of json, table")
	}
	return nil
}
