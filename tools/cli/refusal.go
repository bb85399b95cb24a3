package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/tools/cli/display"
)

var errLeftOut = errors.New("the broker left it out of its answer")

// A refusal is a broker's error code, told in the clearest words at hand.
type refusal struct {
	subject string
	reason  string
	code    *kerr.Error
	// about is the topic, the group or the transactional id, if the subject is one.
	about access.Resource
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%s: %s (%s)", r.subject, display.Escape(r.reason), r.code.Message)
}

func (r *refusal) Unwrap() error { return r.code }

// plainReasons replace the protocol's descriptions where those mislead.
var plainReasons = map[*kerr.Error]string{
	kerr.UnknownTopicOrPartition:   "it does not exist",
	kerr.GroupIDNotFound:           "there is no such consumer group",
	kerr.InconsistentGroupProtocol: "its members use a protocol or an assignor that this command does not",
	kerr.TransactionalIDNotFound:   "no producer has used it, or it has expired",
	kerr.UnknownTopicID:            "it was deleted",
	kerr.InvalidTopicException:     `a name has 1 to 249 letters, digits, ".", "_" and "-", and is not that of an internal topic`,
	kerr.PolicyViolation:           `a limit of the cluster forbids it, such as a tenant's on partitions or stored bytes; an administrator sees those with "millrace tenant list". A mirrored topic also refuses writes, until "millrace mirror promote"`,
	kerr.ThrottlingQuotaExceeded:   "the quota on creating and deleting partitions is used up for now; try again later",
}

// refused explains err, with the broker's own message if it sent one.
func refused(subject string, err error, message string) error {
	if err == nil {
		return nil
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		if _, denied := deniedTypes[code]; denied {
			message = "access is denied"
		}
		return &refusal{subject: subject, reason: cmp.Or(message, plainReasons[code], code.Description), code: code}
	}
	return fmt.Errorf("%s: %w", subject, err)
}

// refusedOn is refused for a subject that rules can name.
func refusedOn(about access.Resource, subject string, err error, message string) error {
	err = refused(subject, err, message)
	if r, ok := errors.AsType[*refusal](err); ok {
		r.about = about
	}
	return err
}

// answerError explains the code and the message of a response.
func answerError(subject string, code int16, message *string) error {
	return refused(subject, kerr.ErrorForCode(code), *cmp.Or(message, new("")))
}

func topicError(topic string, err error, message string) error {
	return refusedOn(access.Topic(topic), fmt.Sprintf("topic %q", topic), err, message)
}

func groupError(group string, err error, message string) error {
	return refusedOn(access.Group(group), groupResource(group).String(), err, message)
}

// briefly fits an error into a table's cell.
func briefly(err error) string {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code.Message
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer"
	}
	return err.Error()
}

// partitionError is about the whole topic if partition is negative.
func partitionError(topic string, partition int32, err error) error {
	if partition < 0 {
		return topicError(topic, err, "")
	}
	return refusedOn(access.Topic(topic), fmt.Sprintf("topic %q, partition %d", topic, partition), err, "")
}

func noSuchPartition(topic string, partition, count int32) error {
	return fmt.Errorf("topic %q has no partition %d: it has %s, numbered from 0", topic, partition, counted(count, "partition"))
}
