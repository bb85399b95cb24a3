package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/tools/cli/display"
)

// A refusal is a broker's error code, told in the clearest words at hand.
type refusal struct {
	subject string
	reason  string
	code    *kerr.Error
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%s: %s (%s)", r.subject, display.Escape(r.reason), r.code.Message)
}

func (r *refusal) Unwrap() error { return r.code }

// plainReasons replace the protocol's descriptions where those mislead.
var plainReasons = map[*kerr.Error]string{
	kerr.UnknownTopicOrPartition: "it does not exist",
	kerr.UnknownTopicID:          "it was deleted",
	kerr.InvalidTopicException:   `a name has 1 to 249 letters, digits, ".", "_" and "-", and is not that of an internal topic`,
}

// refused explains err, with the broker's own message if it sent one.
func refused(subject string, err error, message string) error {
	if err == nil {
		return nil
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return &refusal{subject, cmp.Or(message, plainReasons[code], code.Description), code}
	}
	return fmt.Errorf("%s: %w", subject, err)
}

func topicError(topic string, err error, message string) error {
	return refused(fmt.Sprintf("topic %q", topic), err, message)
}

// partitionError is about the whole topic if partition is negative.
func partitionError(topic string, partition int32, err error) error {
	if partition < 0 {
		return topicError(topic, err, "")
	}
	return refused(fmt.Sprintf("topic %q, partition %d", topic, partition), err, "")
}

func noSuchPartition(topic string, partition, count int32) error {
	return fmt.Errorf("topic %q has no partition %d: it has %s, numbered from 0", topic, partition, counted(count, "partition"))
}
