package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/tools/cli/display"
	"millrace/tools/cli/recordjson"
)

var recordColumns = map[string]func(*kgo.Record) string{
	"partition": func(r *kgo.Record) string { return decimal(r.Partition) },
	"offset":    func(r *kgo.Record) string { return decimal(r.Offset) },
	"timestamp": recordjson.Timestamp,
	"key":       func(r *kgo.Record) string { return string(r.Key) },
	"headers":   headersOf,
}

// A recordFormat says what is printed before each value.
type recordFormat struct {
	columns   []string
	separator string
	tombstone string
}

func (f *recordFormat) declare(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.columns, "show", nil, "print these `COLUMNS` before the value: partition, offset, timestamp, key, headers")
	cmd.Flags().StringVar(&f.separator, "key-separator", "", "print the key and this `TEXT` before the value, as produce reads them")
	cmd.Flags().StringVar(&f.tombstone, "tombstone", "", "print this `TEXT` for a null value")
	cmd.MarkFlagsMutuallyExclusive("show", "key-separator")
}

func (f *recordFormat) check(cmd *cobra.Command, asJSON bool) error {
	if asJSON && (cmd.Flags().Changed("show") || cmd.Flags().Changed("key-separator") || cmd.Flags().Changed("tombstone")) {
		return errors.New("JSON has every field, so it takes neither --show nor --key-separator nor --tombstone")
	}
	for _, name := range f.columns {
		if recordColumns[name] == nil {
			return fmt.Errorf("--show: %q is not partition, offset, timestamp, key or headers", name)
		}
	}
	return nil
}

// A recordPrinter buffers records as lines. Flush reports any failure.
type recordPrinter struct {
	// Bytes pass through lines, the buffer out, and file.
	lines, file meter
	out         *bufio.Writer
	json        *json.Encoder // Nil for text.
	columns     []string
	separator   []byte
	tombstone   []byte
	escapes     bool
}

// printer keeps the bytes of bare values, unless a terminal would act on them.
func (f *recordFormat) printer(out io.Writer, asJSON, terminal bool) *recordPrinter {
	p := &recordPrinter{
		file:      meter{to: out},
		tombstone: []byte(f.tombstone),
		columns:   f.columns,
		separator: unescapeSeparator(f.separator),
		escapes:   terminal || len(f.columns) > 0,
	}
	p.out = bufio.NewWriterSize(&p.file, 64<<10)
	p.lines.to = p.out
	if asJSON {
		p.json = display.NewJSONEncoder(&p.lines)
	}
	return p
}

func (p *recordPrinter) print(r *kgo.Record) {
	if p.json != nil {
		_ = p.json.Encode(recordjson.From(r)) // Only writing can fail, and out remembers that.
		return
	}
	line := p.out.AvailableBuffer()
	for _, name := range p.columns {
		line = append(append(line, display.Escape(recordColumns[name](r))...), '\t')
	}
	if len(p.separator) > 0 {
		line = append(p.appendField(line, r.Key), p.separator...)
	}
	value := r.Value
	if value == nil {
		value = p.tombstone
	}
	_, _ = p.lines.Write(append(p.appendField(line, value), '\n'))
}

func (p *recordPrinter) appendField(line, field []byte) []byte {
	if p.escapes {
		return append(line, display.Escape(string(field))...)
	}
	return append(line, field...)
}

func (p *recordPrinter) flush() error { return outputError(p.out.Flush()) }

func headersOf(r *kgo.Record) string {
	pairs := make([]string, len(r.Headers))
	for i, h := range r.Headers {
		pairs[i] = h.Key + "=" + string(h.Value)
	}
	return strings.Join(pairs, ",")
}
