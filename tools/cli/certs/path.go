package certs

import (
	"bytes"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"strings"
)

// minKeyBytes is the size in DER of the smallest key, which is Ed25519's.
const minKeyBytes = 48

// CheckPath refuses a file's text in the place of its path, since the error of opening that would
// print a key. The text may be plain, in base64 as in a Kubernetes secret, or a block's bare body.
func CheckPath(path string) error {
	decoded, _ := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(path), "")) // What comes before a fault is enough.
	if strings.Contains(path, "-----BEGIN") || bytes.Contains(decoded, []byte("-----BEGIN")) || isDER(decoded) {
		return errors.New("give the path of a PEM file, not its contents")
	}
	return nil
}

func isDER(data []byte) bool {
	var value asn1.RawValue
	_, err := asn1.Unmarshal(data, &value)
	return err == nil && value.Tag == asn1.TagSequence && len(value.FullBytes) >= minKeyBytes
}
