package password

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"millrace/tools/cli/textfile"
)

const maxBytes = 1024

// Generate returns 26 letters and digits, which hold 130 random bits.
func Generate() string { return rand.Text() }

// FromFile reads the one line of a file.
func FromFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	password, err := Read(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return password, nil
}

// FromVariable treats a variable as a file, of which it is often a copy. The password is
// empty if the variable is.
func FromVariable(name string) (string, error) {
	text := os.Getenv(name)
	if text == "" {
		return "", nil
	}
	if !utf8.ValidString(text) { // UTF-16 has lost its zero bytes on the way, and would decode as another password.
		return "", fmt.Errorf("%s: %w", name, check(text))
	}
	password, err := Read(strings.NewReader(text))
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return password, nil
}

// Read takes one line, without the byte-order mark, the line ends and the blank lines that
// editors add. White space beside the password may or may not belong to it, so it is refused.
func Read(from io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(from), 2*maxBytes))
	if err != nil {
		return "", err
	}
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\r' || r == '\n' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	password := strings.Join(lines, "")
	switch {
	case len(text) == 2*maxBytes:
		return "", check(string(text))
	case len(lines) > 1:
		return "", errors.New("it has several lines; keep only the password")
	case password != strings.TrimSpace(password):
		return "", errors.New("it has white space before or after the password; remove that")
	}
	return password, check(password)
}

func check(password string) error {
	switch {
	case password == "":
		return errors.New("the password is empty")
	case len(password) > maxBytes:
		return fmt.Errorf("the password is longer than %d bytes", maxBytes)
	case !utf8.ValidString(password), strings.ContainsFunc(password, unprintable):
		return errors.New("the password has control characters, or is not UTF-8; save it as plain UTF-8 text")
	}
	return nil
}

func unprintable(r rune) bool { return unicode.IsControl(r) || r == utf8.RuneError || r == '\ufeff' }
