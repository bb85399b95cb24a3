package metadata

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// An Error is a refusal in Kafka's terms. A nil *Error is success.
type Error struct {
	Kind   *kerr.Error
	Reason string
}

// Errorf makes an Error. Callers clip text from a request, as with %.80q.
func Errorf(kind *kerr.Error, format string, args ...any) *Error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}

// UnknownName is the refusal for a topic name that is not in the image.
func UnknownName(name string) *Error {
	return Errorf(kerr.UnknownTopicOrPartition, "topic %.249q does not exist", name)
}

// UnknownID is the refusal for a topic id that is not in the image.
func UnknownID(id TopicID) *Error { return Errorf(kerr.UnknownTopicID, "no topic has id %v", id) }

// UnknownTenant is the refusal for a tenant that is not in the image.
func UnknownTenant(name string) *Error {
	return Errorf(kerr.ResourceNotFound, "tenant %.80q does not exist", name)
}

func (e *Error) Error() string { return e.Kind.Message + ": " + e.Reason }

// Unwrap lets errors.Is compare e with a kerr value.
func (e *Error) Unwrap() error { return e.Kind }

// Wire returns the error code and message of a response. e may be nil.
func (e *Error) Wire() (code int16, message *string) {
	if e == nil {
		return 0, nil
	}
	return e.Kind.Code, &e.Reason
}
