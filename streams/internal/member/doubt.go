package member

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// retryDelay is the pause before a request is repeated.
const retryDelay = 100 * time.Millisecond

// A doubt is a failure after which the member no longer knows what it owns or what
// it has committed. It asks Kafka and goes on. Any other error ends Run.
type doubt struct{ error }

func (d doubt) Unwrap() error { return d.error }

func isDoubt(err error) bool {
	_, ok := errors.AsType[doubt](err)
	return ok
}

// refusals are the answers that asking again will not change.
var refusals = []*kerr.Error{
	kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
	kerr.TransactionalIDAuthorizationFailed, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism,
	kerr.UnsupportedVersion, kerr.UnsupportedCompressionType, kerr.PolicyViolation,
	kerr.InvalidGroupID, kerr.InconsistentGroupProtocol, kerr.GroupMaxSizeReached,
	kerr.InvalidSessionTimeout, kerr.InvalidTransactionTimeout, kerr.OffsetMetadataTooLarge, kerr.InvalidCommitOffsetSize,
	kerr.InvalidTopicException, kerr.InvalidReplicationFactor, kerr.InvalidPartitions, kerr.InvalidConfig,
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp,
}

// failed describes the error of a request, if any. It is a doubt unless it is a refusal.
func failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	answer, _ := errors.AsType[*kerr.Error](err)
	err = fmt.Errorf("%s: %w", doing, err)
	if slices.Contains(refusals, answer) {
		return err
	}
	return doubt{err}
}

// persist repeats a request for as long as the broker answers that it is not ready.
func persist(ctx context.Context, request func() error) error {
	for delay := time.Millisecond; ; delay = min(2*delay, retryDelay) {
		err := request()
		if !kerr.IsRetriable(err) && !errors.Is(err, kerr.ConcurrentTransactions) || !sleep(ctx, delay) {
			return err
		}
	}
}
