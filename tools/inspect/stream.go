package inspect

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"millrace/engine"
	"millrace/tools/cli/display"
)

// A stream prints a dump as it is read, so its columns have fixed widths. In JSON each line is an
// object, whose "type" says what it is.
type stream struct {
	ctx     context.Context
	out     *bufio.Writer
	json    *json.Encoder // Nil for a table.
	widths  []int
	damaged bool
}

// A column is as wide as its heading, which may end in spaces.
type column = string

func newStream(cmd *cobra.Command, format *display.Format) *stream {
	s := &stream{ctx: cmd.Context(), out: bufio.NewWriter(cmd.OutOrStdout())}
	if format.JSON {
		s.json = display.NewJSONEncoder(s.out)
	}
	return s
}

func (s *stream) heading(columns ...column) {
	for _, c := range columns {
		s.widths = append(s.widths, len(c))
	}
	if s.json == nil {
		_ = s.line(s.align(columns)) // The writer keeps its error for the next line.
	}
}

func (s *stream) align(cells []string) string {
	var line strings.Builder
	for i, cell := range cells {
		fmt.Fprintf(&line, "%-*s  ", s.widths[i], cell)
	}
	return strings.TrimRight(line.String(), " ")
}

func (s *stream) line(text string) error {
	_, err := s.out.WriteString(display.Escape(text) + "\n")
	return err
}

// emit writes a document or a line, as the format requires.
func (s *stream) emit(document any, line func() string) error {
	switch {
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case s.json != nil:
		return s.json.Encode(document)
	}
	return s.line(line())
}

// row writes a line under the heading.
func (s *stream) row(document any, cells ...string) error {
	return s.emit(document, func() string { return s.align(cells) })
}

// item writes the fields of a structure.
func (s *stream) item(kind string, structure any) error {
	all := fieldsOf(reflect.ValueOf(structure))
	return s.emit(typed(kind, all), func() string { return kind + " " + all.String() })
}

// typed puts the kind first. A field of the structure's own that is named "type" gives way.
func typed(kind string, all fields) fields {
	document := append(fields{{"type", kind}}, all...)
	for i := 1; i < len(document); i++ {
		if document[i].name == "type" {
			document[i].name = "resource_type"
		}
	}
	return document
}

func items[T any](s *stream, kind string, list []T) error {
	for _, x := range list {
		if err := s.item(kind, x); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) finding(found engine.Finding) error {
	f := newFinding(found, nil)
	s.damaged = s.damaged || f.isDamage()
	return s.emit(struct {
		Type string `json:"type"`
		finding
	}{"finding", f}, func() string {
		if f.Lost != nil {
			return fmt.Sprintf("! %s: %s; lost offsets: %v", f.Severity, f.Cause, f.Lost)
		}
		return fmt.Sprintf("! %s: %s", f.Severity, f.Cause)
	})
}
