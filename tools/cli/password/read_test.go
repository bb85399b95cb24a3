package password

import (
	"strings"
	"testing"
)

func TestEditorsDoNotChangeAPassword(t *testing.T) {
	for _, text := range []string{
		"pä w", "pä w\n", "pä w\r\n", "pä w\r", "\npä w\n\n", " \r\npä w\r\n\t \r\n", "\ufeffpä w", "\ufeffpä w\r\n",
		"\xff\xfep\x00\xe4\x00 \x00w\x00\r\x00\n\x00", "\xfe\xff\x00p\x00\xe4\x00 \x00w",
	} {
		if got, err := Read(strings.NewReader(text)); got != "pä w" || err != nil {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestADoubtfulFileIsRefusedWithoutBeingQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "empty",
		"\ufeff\r\n":                  "empty",
		"secret\nsecret\n":            "several lines",
		"secret \r\n":                 "white space",
		"secret\xe4":                  "not UTF-8",
		"\ufeff\ufeffsecret":          "control characters",
		"secret\x00":                  "control characters",
		strings.Repeat("secret", 200): "longer than 1024",
		"secret" + strings.Repeat("\n", 5000) + "secret": "longer than 1024",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestAVariableIsReadAsAFileIs(t *testing.T) {
	for text, want := range map[string]string{"": "", "pä w": "pä w", "\ufeffpä w\r": "pä w"} {
		t.Setenv("WORD", text)
		if got, err := FromVariable("WORD"); got != want || err != nil {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
	for _, text := range []string{"\r", "secret ", "secret\nsecret", "\xff\xfesecret"} {
		t.Setenv("WORD", text)
		if _, err := FromVariable("WORD"); err == nil || !strings.HasPrefix(err.Error(), "WORD: ") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
