package sim

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A record is known by one string, so that every client can send any kind. That of
// a keyed record is its key, a mark, a serial number, a colon and its payload. On
// the wire the serial number is a header, which tells one tombstone from another.
// So a record whose key, header or value has changed is one that nobody sent.
const (
	putMark       = "|"
	tombstoneMark = "~"
	serialHeader  = "serial"
)

// Put makes up a record with that key. Size zero gives an empty value, not a null one.
func (c *Cluster) Put(key string, size int) string { return key + putMark + c.Value(size) }

// Tombstone makes up a record that deletes the key.
func (c *Cluster) Tombstone(key string) string { return key + tombstoneMark + c.Value(0) }

// KeyOf returns the key of a record that Put or Tombstone made.
func KeyOf(value string) (key string, keyed bool) {
	if mark := strings.IndexAny(value, putMark+tombstoneMark); mark >= 0 {
		return value[:mark], true
	}
	return "", false
}

// IsTombstone reports whether Tombstone made the record.
func IsTombstone(value string) bool { return strings.Contains(value, tombstoneMark) }

func toWire(value string) kmsg.Record {
	key, keyed := KeyOf(value)
	if !keyed {
		return kmsg.Record{Value: []byte(value)}
	}
	serial, payload, _ := strings.Cut(value[len(key)+1:], ":")
	r := kmsg.Record{Key: []byte(key), Headers: []kmsg.Header{{Key: serialHeader, Value: []byte(serial)}}}
	if !IsTombstone(value) {
		r.Value = []byte(payload)
	}
	return r
}

func fromWire(r kmsg.Record) string {
	if r.Key == nil && len(r.Headers) == 0 {
		return string(r.Value)
	}
	mark, serial := putMark, "?"
	if r.Value == nil {
		mark = tombstoneMark
	}
	if r.Key != nil && len(r.Headers) == 1 && r.Headers[0].Key == serialHeader {
		serial = string(r.Headers[0].Value)
	}
	return string(r.Key) + mark + serial + ":" + string(r.Value)
}
