package auth

import (
	"encoding/asn1"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"unicode/utf16"
)

// keywords are the attributes that RFC 2253 names. Any other is written as numbers.
var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// The name's ending tells encoding/asn1 that this is a SET.
type attributeSET []attribute

// Subject writes a certificate's RawSubject as Java's X500Principal.getName does, so
// that rules made for Kafka name the same principals here. Go's pkix.Name reorders
// attributes, and names and escapes them otherwise.
func Subject(der []byte) (string, error) {
	var sets []attributeSET
	if rest, err := asn1.Unmarshal(der, &sets); err != nil || len(rest) > 0 {
		return "", errors.New("the certificate's subject is malformed")
	}
	var names []string
	for _, set := range slices.Backward(sets) {
		var parts []string
		for _, a := range set {
			parts = append(parts, a.String())
		}
		names = append(names, strings.Join(parts, "+"))
	}
	return strings.Join(names, ","), nil
}

func (a attribute) String() string {
	keyword, named := keywords[a.Type.String()]
	if !named {
		keyword = a.Type.String()
	} else if text, ok := decodeString(a.Value); ok {
		return keyword + "=" + escapeValue(text)
	}
	return keyword + "=#" + hex.EncodeToString(a.Value.FullBytes)
}

func decodeString(v asn1.RawValue) (text []rune, ok bool) {
	if v.Class != asn1.ClassUniversal || v.IsCompound {
		return nil, false
	}
	switch v.Tag {
	case asn1.TagUTF8String:
		return []rune(string(v.Bytes)), true
	case asn1.TagPrintableString, asn1.TagIA5String, asn1.TagT61String, asn1.TagGeneralString:
		for _, b := range v.Bytes {
			text = append(text, rune(b)) // Latin-1.
		}
		return text, true
	case asn1.TagBMPString:
		units := make([]uint16, len(v.Bytes)/2)
		_, err := binary.Decode(v.Bytes, binary.BigEndian, units)
		return utf16.Decode(units), err == nil && len(v.Bytes)%2 == 0
	}
	return nil, false
}

func escapeValue(text []rune) string {
	inner := func(r rune) bool { return r != ' ' && r != '\r' }
	first, last := slices.IndexFunc(text, inner), len(text)-1
	for last >= 0 && !inner(text[last]) {
		last--
	}
	var out strings.Builder
	for i, r := range text {
		switch {
		case r == 0:
			out.WriteString(`\00`)
			continue
		case i < first || i > last || strings.ContainsRune(`,=+<>#;"\`, r):
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}
