package auth

import (
	"log/slog"
	"strconv"
	"strings"
	"unicode/utf8"
)

// An audit line has at most maxFields fields, those in groups included, and a field
// about maxText bytes.
const (
	maxFields = 64
	maxText   = 512
)

// tame bounds a line's fields, and makes them harmless to whatever shows them.
func tame(attrs []slog.Attr) []slog.Attr {
	room := maxFields
	return tameWithin(attrs, &room)
}

func tameWithin(attrs []slog.Attr, room *int) (tamed []slog.Attr) {
	for i, attr := range attrs {
		if *room == 0 {
			return append(tamed, slog.Int("omitted_fields", len(attrs)-i))
		}
		*room--
		value := attr.Value.Resolve()
		switch value.Kind() {
		case slog.KindGroup:
			value = slog.GroupValue(tameWithin(value.Group(), room)...)
		case slog.KindString, slog.KindAny:
			value = slog.StringValue(printable(value.String()))
		}
		tamed = append(tamed, slog.Attr{Key: printable(attr.Key), Value: value})
	}
	return tamed
}

// printable cuts text short, and spells out what is not a visible character. JSON alone
// would let through the controls that move a terminal's cursor or reverse its text.
func printable(text string) string {
	var out strings.Builder
	for text != "" && out.Len() < maxText {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if !strconv.IsPrint(r) || r == utf8.RuneError {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		out.WriteString(char)
		text = text[size:]
	}
	if text != "" {
		out.WriteString("...")
	}
	return out.String()
}
