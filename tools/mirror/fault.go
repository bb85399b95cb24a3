package mirror

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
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

// asFault returns nil for an error that a retry may mend.
func asFault(err error) *Fault {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault
	}
	switch code, _ := errors.AsType[*kerr.Error](err); {
	case errors.Is(err, ErrOldFormat):
		return faultf(Format, "%v; trim them at the source, and run the mirror with --accept-loss", err)
	case errors.Is(err, ErrMalformed), code == kerr.CorruptMessage, code == kerr.InvalidRecord:
		return faultf(Format, "%v; move the source's leader to a sound replica, or trim the batch and run the mirror with --accept-loss", err)
	case code == kerr.TopicAuthorizationFailed, code == kerr.ClusterAuthorizationFailed:
		return faultf(Refused, "%v; give the mirror's user access", err)
	case slices.Contains(refusals, code):
		return faultf(Refused, "%v", err)
	}
	return nil
}

var refusals = []*kerr.Error{
	kerr.InvalidTopicException, kerr.InvalidConfig, kerr.InvalidPartitions, kerr.InvalidReplicationFactor,
	kerr.InvalidRequest, kerr.PolicyViolation, kerr.MessageTooLarge, kerr.UnsupportedVersion,
}

// explained adds a broker's own words to its code.
func explained(code error, message string) error {
	if code == nil || message == "" {
		return code
	}
	return fmt.Errorf("%s (%w)", message, code)
}
