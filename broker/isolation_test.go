package broker_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// neighbours is two tenants. Bob has one of everything, and Alice must learn nothing of it.
type neighbours struct {
	*securedNode
	alice *adminConn
	bobs  *scene
	// ghost has names of the same lengths under Bob's prefix, which nothing has.
	ghost *scene
}

const secret, nothing = "secret", "absent"

func startNeighbours(t *testing.T) *neighbours {
	t.Parallel()
	s := startCoordinating(t)
	for _, user := range []string{"alice", "bob"} {
		s.addUser(user)
		s.addRules(owning(user, user+".")...)
	}
	n := &neighbours{securedNode: s, alice: s.dialAs("alice"), bobs: newScene(s.dialAs("bob"), "bob."+secret+"-"), ghost: newScene(nil, "bob."+nothing+"-")}
	n.bobs.withOffset().withConsumer().withOpenBatch()
	n.bobs.owner.succeed(1, editRequest(groupOwner(n.bobs.group), groupSetting, "59000"))
	n.ghost.topicID = n.bobs.topicID // Whether an id is in use is no secret, in Kafka either.
	return n
}

// ask sends a request as Alice. The answer may have only those of Bob's names and ids that she gave.
func (n *neighbours) ask(version int16, req kmsg.Request) (kmsg.Response, []byte) {
	n.Helper()
	resp, frame := n.alice.exchange(version, req)
	sent := req.AppendTo(nil)
	for _, hidden := range []string{n.bobs.topic, n.bobs.group, n.bobs.txnID, string(n.bobs.topicID[:])} {
		if bytes.Contains(frame, []byte(hidden)) && !bytes.Contains(sent, []byte(hidden)) {
			n.Errorf("%s v%d shows %q: %+v", kmsg.NameForKey(req.Key()), version, hidden, resp)
		}
	}
	return resp, frame
}

// Each request is sent about Alice's own things, and with each of them replaced by Bob's.
func TestATenantLearnsNothingOfAnotherByAnyRequest(t *testing.T) {
	n := startNeighbours(t)
	advertised, compared := n.root.advertised(), 0
	for i, row := range accessRows() {
		if len(row.needs) == 0 {
			continue
		}
		own, versions := newScene(n.root, fmt.Sprintf("alice.%d-", i)), advertised.of(row)
		req := row.build(own)
		for _, swap := range []func(c, other *scene){
			func(c, other *scene) { c.topic, c.topicID = other.topic, other.topicID },
			func(c, other *scene) { c.group = other.group },
			func(c, other *scene) { c.txnID = other.txnID },
		} {
			about := func(other *scene) kmsg.Request {
				mixed := *own
				mixed.owner = nil
				swap(&mixed, other)
				return row.build(&mixed)
			}
			for _, version := range versions {
				if n.wantAlike(version, about(n.bobs), about(n.ghost)) {
					compared++
				}
			}
		}
		n.ask(versions[len(versions)-1], req)
	}
	if compared < len(advertised) {
		t.Errorf("only %d requests named anything of Bob's", compared)
	}
}

// wantAlike checks that a name which exists gets the same answer as one that does not.
// It sends nothing, and reports false, if the request says nothing of Bob's.
func (n *neighbours) wantAlike(version int16, existing, missing kmsg.Request) bool {
	n.Helper()
	existing.SetVersion(version)
	if sent := existing.AppendTo(nil); !bytes.Contains(sent, []byte(secret)) && !bytes.Contains(sent, n.bobs.topicID[:]) {
		return false
	}
	resp, got := n.ask(version, existing)
	other, want := n.ask(version, missing)
	if !bytes.Equal(bytes.ReplaceAll(got, []byte(secret), []byte(nothing)), want) {
		n.Errorf("%s v%d tells what exists:\n%+v\n%+v", kmsg.NameForKey(existing.Key()), version, resp, other)
	}
	return true
}

func TestListsShowATenantItsOwnAndNoMore(t *testing.T) {
	n := startNeighbours(t)
	own := newScene(n.alice, "alice.").withOffset().withTransaction()
	// An operator has mixed Bob's topic into Alice's group and transaction.
	mixed := *own
	mixed.owner, mixed.topic, mixed.topicID = n.root, n.bobs.topic, n.bobs.topicID
	n.root.succeed(3, addPartitionsIn(mixed.withOffset()))

	allOffsets := &kmsg.OffsetFetchRequest{Group: own.group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: own.group, MemberEpoch: -1}}}
	for _, list := range []struct {
		version int16
		req     kmsg.Request
		shows   string
	}{
		{0, metadataFor(), own.topic},
		{13, &kmsg.MetadataRequest{IncludeTopicAuthorizedOperations: true}, own.topic},
		{0, &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 1}, own.topic}, // The next page would begin at Bob's.
		{5, &kmsg.ListGroupsRequest{}, own.group},
		{2, &kmsg.ListTransactionsRequest{DurationFilterMillis: -1, TransactionalIDPattern: new(".*")}, own.txnID},
		{0, &kmsg.ListTransactionsRequest{ProducerIDFilters: []int64{own.producer.ProducerID, n.bobs.producer.ProducerID}}, own.txnID},
		{0, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{own.txnID}}, own.topic},
		{2, allOffsets, own.topic},
		{9, allOffsets, own.topic},
		{10, allOffsets, string(own.topicID[:])},
	} {
		resp, frame := n.ask(list.version, list.req)
		if !bytes.Contains(frame, []byte(list.shows)) || bytes.Contains(frame, []byte("__")) {
			t.Errorf("%T v%d should show %q and no internal topic: %+v", list.req, list.version, list.shows, resp)
		}
	}

	resp, _ := n.ask(1, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{mixed.withConsumer().group}})
	n.alice.wantOnly("a group that reads Bob's topic", resp, kerr.TopicAuthorizationFailed)
}

func TestACollisionDoesNotNameAHiddenTopic(t *testing.T) {
	n := startNeighbours(t)
	n.root.create("alice_x.y", 1)
	got := n.alice.tryCreate(n.alice.topicSpec("alice.x_y", 1))[0]
	if got.ErrorCode != kerr.InvalidTopicException.Code || strings.Contains(*got.ErrorMessage, "alice_x.y") {
		t.Errorf("got %v: %s", kerr.ErrorForCode(got.ErrorCode), *got.ErrorMessage)
	}
}

// A patternReader is a member of the consumer protocol that lets go of partitions at once.
type patternReader struct {
	*adminConn
	req    *kmsg.ConsumerGroupHeartbeatRequest
	topics [][16]byte
}

func readMatching(a *adminConn, group, pattern string) *patternReader {
	r := &patternReader{adminConn: a, req: consumerJoin(group, "member")}
	r.req.SubscribedTopicRegex = &pattern
	return r
}

func (r *patternReader) beat() {
	r.Helper()
	resp := r.succeed(1, r.req).(*kmsg.ConsumerGroupHeartbeatResponse)
	if r.req.MemberEpoch = resp.MemberEpoch; resp.Assignment == nil {
		return
	}
	r.topics, r.req.Topics = nil, r.req.Topics[:0]
	for _, t := range resp.Assignment.Topics {
		r.topics = append(r.topics, t.TopicID)
		r.req.Topics = append(r.req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.TopicID, Partitions: t.Partitions})
	}
}

func (r *patternReader) awaitTopics(want ...[16]byte) {
	r.Helper()
	eventually(r.T, "an assignment", func() bool {
		r.beat()
		return len(r.topics) == len(want) && !slices.ContainsFunc(want, func(id [16]byte) bool { return !slices.Contains(r.topics, id) })
	})
}

func TestAPatternMatchesOnlyTheTenantsOwnTopics(t *testing.T) {
	n := startNeighbours(t)
	first := n.alice.create("alice.first", 1).TopicID
	r := readMatching(n.alice, "alice.group", ".*")
	r.awaitTopics(first)
	epoch := r.req.MemberEpoch

	n.bobs.owner.create("bob.more", 1)
	r.beat()
	r.awaitTopics(first, n.alice.create("alice.second", 1).TopicID)
	if r.req.MemberEpoch != epoch+1 {
		t.Errorf("the epoch went from %d to %d, which counts Bob's topic too", epoch, r.req.MemberEpoch)
	}
	resp, _ := n.ask(1, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"alice.group"}})
	n.alice.wantOnly("describing her group", resp, nil)
}
