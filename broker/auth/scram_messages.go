package auth

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"
)

// SCRAM's messages are parsed here because the server of xdg-go/scram refuses what some
// Kafka clients send, and quotes messages in its errors. Tests use its client.

// clientFirst is
//
//	n,[a=authzid],n=name,r=nonce[,key=value]...
//	|-- header --||---------- bare ----------|
type clientFirst struct {
	header, bare         string
	authzid, name, nonce string
	delegated            bool // The name is that of a delegation token (KIP-48).
}

func parseClientFirst(message string) (clientFirst, error) {
	fields := strings.Split(message, ",")
	if len(fields) < 4 {
		return clientFirst{}, malformed("SCRAM's first message needs four fields")
	}
	if fields[0] != "n" && fields[0] != "y" {
		return clientFirst{}, malformed("channel binding is not offered")
	}
	split := len(fields[0]) + len(fields[1]) + 2
	m := clientFirst{header: message[:split], bare: message[split:]}
	var ok bool
	if m.authzid, ok = parseName(fields[1], "a="); !ok && fields[1] != "" {
		return clientFirst{}, malformed("bad authorization id")
	}
	if m.name, ok = parseName(fields[2], "n="); !ok {
		return clientFirst{}, malformed("bad user name, or a mandatory extension")
	}
	if m.nonce, ok = strings.CutPrefix(fields[3], "r="); !ok || m.nonce == "" || strings.ContainsFunc(m.nonce, notGraphic) {
		return clientFirst{}, malformed("bad nonce")
	}
	for _, extension := range fields[4:] {
		m.delegated = m.delegated || strings.EqualFold(extension, "tokenauth=true")
	}
	return m, checkExtensions(fields[4:])
}

// clientFinal is
//
//	c=base64(header),r=nonce[,key=value]...,p=base64(proof)
//	|----------- withoutProof ------------|
type clientFinal struct {
	header, nonce, withoutProof string
	proof                       []byte
}

func parseClientFinal(message string) (clientFinal, error) {
	fields := strings.Split(message, ",")
	last := len(fields) - 1
	if last < 2 {
		return clientFinal{}, malformed("SCRAM's last message needs three fields")
	}
	header, ok := parseBase64(fields[0], "c=")
	if !ok {
		return clientFinal{}, malformed("bad channel binding")
	}
	m := clientFinal{header: string(header), withoutProof: message[:len(message)-len(fields[last])-1]}
	if m.nonce, ok = strings.CutPrefix(fields[1], "r="); !ok {
		return clientFinal{}, malformed("bad nonce")
	}
	if m.proof, ok = parseBase64(fields[last], "p="); !ok {
		return clientFinal{}, malformed("bad proof")
	}
	return m, checkExtensions(fields[2:last])
}

var nameEscapes = strings.NewReplacer("=2C", ",", "=3D", "=")

// parseName undoes the two escapes, and nothing else: Kafka does no SASLprep.
func parseName(field, prefix string) (name string, ok bool) {
	escaped, ok := strings.CutPrefix(field, prefix)
	if !ok || escaped == "" || !utf8.ValidString(escaped) || strings.Contains(escaped, "\x00") ||
		strings.Count(escaped, "=") != strings.Count(escaped, "=2C")+strings.Count(escaped, "=3D") {
		return "", false
	}
	return strings.Clone(nameEscapes.Replace(escaped)), true
}

func parseBase64(field, prefix string) (value []byte, ok bool) {
	encoded, ok := strings.CutPrefix(field, prefix)
	value, err := base64.StdEncoding.DecodeString(encoded)
	return value, ok && err == nil
}

// checkExtensions lets through what may be ignored. Kafka's keys are whole words.
func checkExtensions(fields []string) error {
	for _, field := range fields {
		if key, _, ok := strings.Cut(field, "="); !ok || key == "" || key == "m" {
			return malformed("bad extension")
		}
	}
	return nil
}

func notGraphic(r rune) bool { return r <= ' ' || r > '~' }
