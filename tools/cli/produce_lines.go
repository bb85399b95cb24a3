package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/tools/cli/textfile"
)

const (
	// recordOverhead bounds what a batch of one record adds to its key and value.
	recordOverhead = 85
	// headerOverhead bounds what a header adds to its key and value.
	headerOverhead = 10

	raiseLimit = `raise the topic's max.message.bytes with "millrace topic alter"`
)

var utf8Mark = []byte("\ufeff")

// A lineFormat says how a line becomes a record.
type lineFormat struct {
	json                   choice[bool]
	keyFlag, separatorFlag string
	tombstoneFlag          string
	headerFlags            []string
	raw, skipEmpty         bool

	key, separator, tombstone []byte // Nil if not given.
	headers                   []kgo.RecordHeader
}

func (f *lineFormat) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.json = choice[bool]{"text", map[string]bool{"text": false, "json": true}}
	flags.VarP(&f.json, "input", "i", "`FORMAT` of a line: text is a value; json is a whole record, as \"consume --output json\" prints it")
	flags.StringVarP(&f.keyFlag, "key", "k", "", "give every record this `KEY`")
	flags.StringVar(&f.separatorFlag, "key-separator", "", "the key is what stands before the first `TEXT` of a line; \\t is a tab")
	flags.StringArrayVarP(&f.headerFlags, "header", "H", nil, "add the header `KEY=VALUE` to every record; repeatable")
	flags.StringVar(&f.tombstoneFlag, "tombstone", "", "send a value that is this `TEXT`, which may be empty, as null: it deletes its key from a compacted topic")
	flags.BoolVar(&f.skipEmpty, "skip-empty", false, "make no record of an empty line")
	flags.BoolVar(&f.raw, "raw", false, "keep every byte but the newline: carriage returns and byte-order marks too")
	cmd.MarkFlagsMutuallyExclusive("key", "key-separator")
}

func (f *lineFormat) check(cmd *cobra.Command) error {
	if given := cmd.Flags().Changed; f.json.value() && (given("key-separator") || given("tombstone") || f.raw) {
		return errors.New("JSON has every field, so it takes neither --key-separator nor --tombstone nor --raw")
	}
	if cmd.Flags().Changed("key") {
		f.key = []byte(f.keyFlag)
	}
	if cmd.Flags().Changed("key-separator") {
		if f.separatorFlag == "" {
			return errors.New("--key-separator is empty")
		}
		f.separator = unescapeSeparator(f.separatorFlag)
	}
	if cmd.Flags().Changed("tombstone") {
		if !f.keyed() {
			return errors.New("a tombstone deletes a key, so --tombstone needs --key or --key-separator")
		}
		f.tombstone = []byte(f.tombstoneFlag)
	}
	for _, text := range f.headerFlags {
		key, value, found := strings.Cut(text, "=")
		if !found || key == "" {
			return fmt.Errorf("--header takes KEY=VALUE, not %q", text)
		}
		f.headers = append(f.headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
	}
	return nil
}

func (f *lineFormat) keyed() bool { return f.key != nil || f.separator != nil }

func (f *lineFormat) record(key, value []byte) *kgo.Record {
	if f.tombstone != nil && bytes.Equal(value, f.tombstone) {
		value = nil
	}
	return &kgo.Record{Key: key, Value: value, Headers: f.headers}
}

// skips reports whether a line makes no record. Where lines have keys, a blank one
// cannot be meant as a record.
func (f *lineFormat) skips(line []byte) bool {
	if f.json.value() {
		return len(bytes.TrimSpace(line)) == 0
	}
	if f.separator != nil {
		return len(bytes.TrimSpace(line)) == 0 && !bytes.Contains(line, f.separator)
	}
	return f.skipEmpty && len(line) == 0
}

// A recordReader makes records of lines.
type recordReader struct {
	format   *lineFormat
	to       destination
	input    *bufio.Reader
	maxBytes int   // The longest line whose record fits a batch.
	line     int64 // The number of the line last read, from 1.
	ended    bool  // A terminal reports the end of its input only once.
}

func (f *lineFormat) reader(input io.Reader, to destination) *recordReader {
	maxBytes := to.batchBytes - recordOverhead - len(f.key) - headerBytes(f.headers)
	if f.json.value() {
		maxBytes = jsonGrowth*to.batchBytes + jsonSlack
	}
	if !f.raw {
		input = textfile.NewReader(input)
	}
	return &recordReader{format: f, to: to, input: bufio.NewReaderSize(input, 64<<10), maxBytes: maxBytes}
}

func headerBytes(headers []kgo.RecordHeader) (size int) {
	for _, h := range headers {
		size += len(h.Key) + len(h.Value) + headerOverhead
	}
	return size
}

// next returns the next record, or io.EOF.
func (r *recordReader) next() (*kgo.Record, error) {
	f := r.format
	line, err := r.readLine()
	for err == nil && f.skips(line) {
		line, err = r.readLine()
	}
	if err != nil {
		return nil, err
	}
	if f.json.value() {
		record, err := r.parseJSON(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", r.line, err)
		}
		return record, nil
	}
	if f.separator == nil {
		return f.record(f.key, line), nil
	}
	key, value, found := bytes.Cut(line, f.separator)
	if !found {
		return nil, fmt.Errorf("line %d has no key separator %q: %.60q", r.line, f.separator, line)
	}
	return f.record(key, value), nil
}

// readLine returns a copy of the next line, without its ending.
func (r *recordReader) readLine() ([]byte, error) {
	r.line++
	line, err := r.readBounded(r.maxBytes + len("\r\n"))
	if err != nil {
		return nil, err
	}
	if r.line == 1 && !r.format.raw {
		if err := checkFirstLine(line); err != nil {
			return nil, err
		}
	}
	if len(line) == 0 {
		return nil, io.EOF
	}
	line = bytes.TrimSuffix(line, []byte("\n"))
	if !r.format.raw {
		line = bytes.TrimSuffix(line, []byte("\r"))
	}
	if len(line) > r.maxBytes {
		return nil, fmt.Errorf("line %d is longer than the %d bytes that fit a record; %s", r.line, max(0, r.maxBytes), raiseLimit)
	}
	return line, nil
}

// readBounded reads through the next newline, but stops once it is past limit.
func (r *recordReader) readBounded(limit int) ([]byte, error) {
	var line []byte
	for !r.ended {
		part, err := r.input.ReadSlice('\n')
		line = append(line, part...)
		r.ended = errors.Is(err, io.EOF)
		if err == nil || len(line) > limit {
			break
		}
		if !r.ended && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, fmt.Errorf("cannot read line %d: %w", r.line, err)
		}
	}
	return line, nil
}

// wideText matches the start of ASCII text in which each character has zero bytes beside it.
var wideText = regexp.MustCompile(`^\x00{0,3}([ -~]\x00{1,3}){4}`)

// checkFirstLine refuses text that splitting at newlines would silently mangle.
func checkFirstLine(line []byte) error {
	if wideText.Match(line) {
		return errors.New("line 1 looks like UTF-32, or UTF-16 without its byte-order mark; save it as UTF-8, or keep its bytes with --raw")
	}
	if !bytes.HasSuffix(line, []byte("\n")) && bytes.Contains(bytes.TrimRight(line, "\r"), []byte("\r")) {
		return errors.New(`the input's lines end in carriage returns alone; convert them with "tr '\r' '\n'", or send text as one record with --raw`)
	}
	return nil
}
