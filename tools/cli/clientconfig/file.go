package clientconfig

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"

	"millrace/tools/cli/textfile"
)

const maxFileBytes = 4 << 20 // It may hold a bundle of authorities.

// A setting is an entry of the file. The zero value is one that is absent.
type setting struct {
	key, value string
	path       string
	line       int
}

func (s setting) present() bool { return s.line > 0 }

func (s setting) errorf(format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %s: %w", s.path, s.line, s.key, fmt.Errorf(format, args...))
}

func readBounded(path string, decode func(io.Reader) io.Reader) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	content, err := io.ReadAll(io.LimitReader(decode(file), maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%q is larger than %d MiB", path, maxFileBytes>>20)
	}
	return content, err
}

// readSettings gives the library one entry at a time, since it does not tell where it found them.
func readSettings(path string) (all []setting, _ error) {
	text, err := readBounded(path, textfile.NewReader)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
	for end := 0; end < len(lines); {
		first := end
		end++
		start := strings.TrimLeft(lines[first], " \t\f\ufeff")
		if start == "" || start[0] == '#' || start[0] == '!' {
			continue
		}
		for end < len(lines) && continues(lines[end-1]) && !isVerbatim(start) {
			end++
		}
		s := setting{path: path, line: first + 1}
		var cause string
		if s.key, s.value, cause = parseEntry(strings.Join(append([]string{start}, lines[first+1:end]...), "\n")); cause != "" {
			return nil, fmt.Errorf("%s, line %d: %s", path, s.line, cause)
		}
		all = append(all, s)
	}
	return all, nil
}

func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

// isVerbatim picks out the login in librdkafka's keys, whose files have no escapes.
func isVerbatim(entry string) bool {
	key, _, found := strings.Cut(entry, "=")
	key = strings.ToLower(strings.TrimSpace(key))
	return found && (key == "sasl.username" || key == "sasl.password")
}

// parseEntry leaves out the library's errors, which quote the text.
func parseEntry(entry string) (key, value, cause string) {
	switch {
	case strings.ContainsRune(entry, 0):
		return "", "", "it has zero bytes, as UTF-16 without its byte-order mark does; save the file as UTF-8"
	case !utf8.ValidString(entry):
		return "", "", "it is not UTF-8; save the file as UTF-8"
	case isVerbatim(entry):
		key, value, _ = strings.Cut(entry, "=")
	default:
		loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
		parsed, err := loader.LoadBytes([]byte(entry + "\n"))
		if err != nil || parsed.Len() != 1 {
			return "", "", `expected KEY=VALUE, in which \u has four hex digits and a backslash is doubled`
		}
		key = parsed.Keys()[0]
		if value, _ = parsed.Get(key); strings.ContainsRune(value, utf8.RuneError) {
			return "", "", `it has a damaged character, or one in two \u escapes; type the character itself`
		}
	}
	return strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value), ""
}
