package display

import "testing"

func TestTextCannotDriveATerminal(t *testing.T) {
	for text, want := range map[string]string{
		`naïve "日本" \ �`:       `naïve "日本" \ �`,
		"a\tb\r\n":             `a\tb\r\n`,
		"\x1b]0;title\a":       `\x1b]0;title\a`,
		"\u009b\u202e\u2028":   `\u009b\u202e\u2028`,
		"half \xe6\x97 a rune": `half \xe6\x97 a rune`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
	if got, want := EscapeLines("a\r\nmillrace: b"), "a\\r\n  millrace: b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSettingsShowWhatTheyAmountTo(t *testing.T) {
	for _, test := range [][3]string{
		{"retention.ms", "129600001", "129600001 (1d12h1ms)"},
		{"retention.ms", "-1", "-1"},
		{"flush.ms", "9223372036854775807", "9223372036854775807"},
		{"segment.bytes", "1073741824", "1073741824 (1 GiB)"},
		{"flush.messages", "5000", "5000"},
	} {
		if got := Setting(test[0], test[1]); got != test[2] {
			t.Errorf("got %s, want %s", got, test[2])
		}
	}
}

func TestANameStaysOneWordInAShell(t *testing.T) {
	got := Command("--join", "[::1]:9093", "a;b'$c", "", "*", "x\n'\\\x1b")
	if want := `--join '[::1]:9093' 'a;b'\''$c' '' '*' $'x\n\x27\\\x1b'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
