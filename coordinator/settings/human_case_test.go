package settings

import "testing"

func TestUnitsTakeAnyLetterCase(t *testing.T) {
	for _, c := range []struct{ key, text, want string }{
		{"retention.ms", "2D", "172800000"},
		{"retention.ms", "1H30M", "5400000"},
		{"retention.ms", "500 MS", "500"},
		{"retention.ms", "6M", ""}, // Months or minutes.
		{"retention.bytes", "2mib", "2097152"},
		{"retention.bytes", "1 gB", "1000000000"},
	} {
		if got, err := Normalize(c.key, c.text); got != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%s: got %q, %v; want %q", c.text, got, err, c.want)
		}
	}
}
