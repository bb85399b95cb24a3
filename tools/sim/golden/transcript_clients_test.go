package golden

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func (tr *transcript) logins() {
	tr.say("# Logins")
	for u := range tr.stored.Users() {
		auth := scram.Auth{User: u.Name, Pass: passwordOf(u.Name)}
		check(tr.t, tr.client(auth.AsSha256Mechanism()).Ping(tr.t.Context()))
		check(tr.t, tr.client(auth.AsSha512Mechanism()).Ping(tr.t.Context()))
		tr.say("%s logs in by both mechanisms", u.Name)
	}
	tr.say("")
}

func (tr *transcript) groups() {
	tr.say("# Groups")
	groups := ask[*kmsg.ListGroupsResponse](tr.node, &kmsg.ListGroupsRequest{}).Groups
	slices.SortFunc(groups, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	for _, g := range groups {
		tr.say("%q: %s, %s", g.Group, g.GroupType, g.GroupState)
		if g.GroupType == "consumer" {
			tr.consumerMembers(g.Group)
		} else {
			tr.classicMembers(g.Group)
		}
		tr.offsets(g.Group)
	}
	tr.say("")
}

func (tr *transcript) classicMembers(id string) {
	g := ask[*kmsg.DescribeGroupsResponse](tr.node, &kmsg.DescribeGroupsRequest{Groups: []string{id}}).Groups[0]
	for _, m := range g.Members {
		tr.say("  member %s: instance %q, client %s at %s, protocol %s/%s, subscription %s, assignment %s",
			m.MemberID, text(m.InstanceID), m.ClientID, m.ClientHost, g.ProtocolType, g.Protocol, brief(m.ProtocolMetadata), brief(m.MemberAssignment))
	}
}

func (tr *transcript) consumerMembers(id string) {
	g := ask[*kmsg.ConsumerGroupDescribeResponse](tr.node, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{id}}).Groups[0]
	for _, m := range g.Members {
		tr.say("  member %s: epoch %d, rack %q, client %s at %s, pattern %q", m.MemberID, m.MemberEpoch, text(m.RackID), m.ClientID, m.ClientHost, text(m.SubscribedTopicRegex))
		for _, v := range m.Assignment.TopicPartitions {
			tr.say("    owns %s %v", v.Topic, v.Partitions)
		}
		for _, v := range m.TargetAssignment.TopicPartitions {
			tr.say("    is to own %s %v", v.Topic, v.Partitions)
		}
	}
}

func (tr *transcript) offsets(group string) {
	req := &kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}
	for _, topic := range ask[*kmsg.OffsetFetchResponse](tr.node, req).Groups[0].Topics {
		if known := tr.stored.TopicByID(topic.TopicID); known != nil {
			topic.Topic = known.Name
		}
		for _, p := range topic.Partitions {
			tr.say("  %q is at %d in %s-%d, with leader epoch %d and metadata %q", group, p.Offset, topic.Topic, p.Partition, p.LeaderEpoch, text(p.Metadata))
		}
	}
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

type transaction = kmsg.DescribeTransactionsResponseTransactionState

func (tr *transcript) describeTransactions() []transaction {
	req := new(kmsg.DescribeTransactionsRequest)
	for _, v := range ask[*kmsg.ListTransactionsResponse](tr.node, kmsg.NewPtrListTransactionsRequest()).TransactionStates {
		req.TransactionalIDs = append(req.TransactionalIDs, v.TransactionalID)
	}
	slices.Sort(req.TransactionalIDs)
	return ask[*kmsg.DescribeTransactionsResponse](tr.node, req).TransactionStates
}

// awaitPrepared waits until the node has finished the transactions that are decided.
func (tr *transcript) awaitPrepared() {
	tr.await("markers", func() error {
		for _, v := range tr.describeTransactions() {
			if strings.HasPrefix(v.State, "Prepare") {
				return fmt.Errorf("%q is in state %s", v.TransactionalID, v.State)
			}
		}
		return nil
	})
}

func (tr *transcript) transactions() {
	tr.say("# Transactions")
	for _, v := range tr.describeTransactions() {
		tr.say("%q: %s, producer %d/%d, timeout %d, begun %s", v.TransactionalID, v.State, v.ProducerID, v.ProducerEpoch, v.TimeoutMillis, when(v.StartTimestamp))
		for _, topic := range v.Topics {
			tr.say("  in %s %v", topic.Topic, topic.Partitions)
		}
	}
	tr.say("")
}

// resume goes on where the story's clients left off.
func (tr *transcript) resume() {
	tr.say("# Clients go on")
	for _, v := range tr.describeTransactions() {
		if v.State == "Ongoing" {
			ask[*kmsg.EndTxnResponse](tr.node, &kmsg.EndTxnRequest{TransactionalID: v.TransactionalID, ProducerID: v.ProducerID, ProducerEpoch: v.ProducerEpoch, Commit: true})
			tr.awaitPrepared()
			tr.say("%q commits", v.TransactionalID)
		}
	}
	tr.offsets("pending")
	for _, p := range tr.partitions() {
		if p.Name == "orders" {
			tr.say("%s-%d: read_committed gets %v", p.Name, p.index, tr.committedOffsets(p))
			tr.retry(p)
		}
	}
}
