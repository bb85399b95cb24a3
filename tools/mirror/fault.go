package mirror

import (
	"fmt"
	"strings"
)

const maxFaultBytes = 1000

// A Cause is a kind of Fault.
type Cause string

// The causes that stop a topic.
const (
	Occupied  Cause = "occupied"  // The target's topic holds other data.
	Recreated Cause = "recreated" // The source's topic is not the one that was copied.
	Diverged  Cause = "diverged"  // The source has lost records that the target has.
	Expired   Cause = "expired"   // Records were deleted before they were copied.
	Compacted Cause = "compacted" // A transaction's marker was, and so its outcome is unknown.
	Format    Cause = "format"    // The source's records are too old in format, or damaged.
	Refused   Cause = "refused"   // A side denies a request.
	Deleted   Cause = "deleted"   // The source's topic is gone.
)

// Tombstones only flags a topic: some may have been compacted away before they were copied.
const Tombstones Cause = "tombstones"

// A Fault is why a topic is stopped or flagged, and what to do about it.
type Fault struct {
	Cause   Cause
	Message string
}

func faultf(cause Cause, format string, args ...any) *Fault {
	message := fmt.Sprintf(format, args...)
	return &Fault{cause, strings.ToValidUTF8(message[:min(len(message), maxFaultBytes)], "")}
}

// Error is the value of FaultSetting: "CAUSE: MESSAGE".
func (f *Fault) Error() string { return string(f.Cause) + ": " + f.Message }

// Stops reports whether copying has stopped.
func (f *Fault) Stops() bool { return f != nil && f.Cause != Tombstones }

// Fault is the one that a mirror has noted on the topic, or nil.
func (s Settings) Fault() *Fault {
	if s.Values[FaultSetting] == "" {
		return nil
	}
	cause, message, _ := strings.Cut(s.Values[FaultSetting], ": ")
	return &Fault{Cause(cause), message}
}
