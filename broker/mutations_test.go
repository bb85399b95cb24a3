package broker_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
)

// rationed is a node on which one partition puts the anonymous user in debt for longer than any test.
type rationed struct{ *securedNode }

const partitionsPerSecond = 0.0001

func startRationed(t *testing.T) rationed {
	t.Parallel()
	s := startSecured(t, map[string]string{"auto.create.topics.enable": "true"})
	s.addRules(owning(anonymousUser, "t")...)
	s.setQuota(anonymousUser, access.Mutations, partitionsPerSecond)
	return rationed{s}
}

// want sends a request on a new connection, since the last one is being held to its pause.
func (r rationed) want(version int16, req kmsg.Request, pause bool, errs ...*kerr.Error) {
	r.Helper()
	resp, _ := r.dialAnonymous().exchange(version, req)
	millis, _ := resp.(kmsg.ThrottleResponse).Throttle()
	if got := errorsIn(resp); !slices.Equal(got, errs) || (millis > 0) != pause {
		r.Errorf("%T v%d: got %v and a pause of %d ms, want %v and a pause: %v", req, version, got, millis, errs, pause)
	}
}

// wantPartitions takes the sizes of t1 and t2.
func (r rationed) wantPartitions(want ...int) {
	r.Helper()
	if got := []int{len(r.root.lookUp("t1").Partitions), len(r.root.lookUp("t2").Partitions)}; !slices.Equal(got, want) {
		r.Errorf("partitions: got %v, want %v", got, want)
	}
}

func creationOf(names ...string) *kmsg.CreateTopicsRequest {
	req := &kmsg.CreateTopicsRequest{}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 1, ReplicationFactor: 1})
	}
	return req
}

func TestThePartitionRateRefusesNewClientsAndSlowsOldOnes(t *testing.T) {
	growth := &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t1", Count: 2}, {Topic: "t2", Count: 2}}}
	deletion := &kmsg.DeleteTopicsRequest{TopicNames: []string{"t1", "t2"}}
	for _, c := range []struct {
		req           kmsg.Request
		strictSince   int16
		before, after int
	}{{creationOf("t1", "t2"), 6, 0, 1}, {growth, 3, 1, 2}, {deletion, 5, 1, 0}} {
		t.Run(kmsg.NameForKey(c.req.Key()), func(t *testing.T) {
			r := startRationed(t)
			reset := func() {
				r.root.exchange(5, &kmsg.DeleteTopicsRequest{TopicNames: []string{"t1", "t2"}})
				if c.before > 0 {
					r.root.succeed(7, creationOf("t1", "t2"))
				}
			}
			reset()
			r.want(c.strictSince, c.req, true, kerr.ThrottlingQuotaExceeded)
			r.wantPartitions(c.after, c.before)

			reset()
			r.setQuota(anonymousUser, access.Mutations, 2*partitionsPerSecond) // A new rate starts with no debt.
			r.want(c.strictSince-1, c.req, true)
			r.wantPartitions(c.after, c.after)
		})
	}
}

func TestThePartitionRateCountsTopicsThatMetadataCreates(t *testing.T) {
	r := startRationed(t)
	r.want(12, autoCreation("t1"), true)
	r.want(12, autoCreation("t2"), true, kerr.UnknownTopicOrPartition)
	r.want(7, creationOf("t2"), true, kerr.ThrottlingQuotaExceeded)
	r.wantPartitions(1, 0)
}

func TestThePartitionRateChargesOnlyForWhatIsMade(t *testing.T) {
	r := startRationed(t)
	r.root.create("t1", 1)
	dryRun, invalid := creationOf("t2"), creationOf("t2")
	dryRun.ValidateOnly, invalid.Topics[0].ReplicationFactor = true, 5
	r.want(7, dryRun, false)
	r.want(7, invalid, false, kerr.InvalidReplicationFactor)
	r.want(7, creationOf("t1"), false, kerr.TopicAlreadyExists)
	r.want(7, creationOf("t2", "t2"), false, kerr.InvalidRequest)
	r.want(7, creationOf("other"), false, kerr.TopicAuthorizationFailed)
	r.want(7, creationOf("t2"), true)
	r.want(7, creationOf("t1"), false, kerr.TopicAlreadyExists)
	r.wantPartitions(1, 1)
}
