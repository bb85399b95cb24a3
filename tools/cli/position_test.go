package cli

import (
	"testing"
	"time"
)

func TestPositionsReadAsPeopleWriteThem(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	ago := func(d time.Duration) position { return position{kind: atTime, time: now.Add(-d)} }
	for text, want := range map[string]position{
		"Start":                     {kind: atStart},
		"end":                       {kind: atEnd},
		"0":                         {kind: atOffset},
		"2026":                      {kind: atOffset, offset: 2026},
		"-5":                        {kind: beforeEnd, offset: 5},
		"10m":                       ago(10 * time.Minute),
		"-10m":                      ago(10 * time.Minute),
		"1h30m ago":                 ago(90 * time.Minute),
		"2 days ago":                ago(48 * time.Hour),
		"2026-03-10T10:59:59.5Z":    ago(500 * time.Millisecond),
		"2026-03-10 12:00:00+02:00": ago(time.Hour),
		"2026-03-10 11:00":          ago(time.Hour),
		"2026-03-10":                ago(12 * time.Hour),
	} {
		got, err := parsePosition(text, now)
		if err != nil || got.kind != want.kind || got.offset != want.offset || !got.time.Equal(want.time) {
			t.Errorf("%q: got %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-", "ago", "10 ago", "1.5", "2 months ago", "03/10/2026", "2026-02-30", "9223372036854775808"} {
		if got, err := parsePosition(text, now); err == nil {
			t.Errorf("%q gave %+v", text, got)
		}
	}
}
