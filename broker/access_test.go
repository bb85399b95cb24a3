package broker_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
	"millrace/coordinator/access"
)

func TestEveryAdminChangeLeavesAnAuditLine(t *testing.T) {
	t.Parallel()
	s := startCoordinating(t)
	table := &accessTable{securedNode: s, versions: s.root.advertised()}
	routine := map[kmsg.Key]bool{
		kmsg.Produce: true, mirrorwire.AppendKey: true, kmsg.JoinGroup: true, kmsg.SyncGroup: true, kmsg.LeaveGroup: true, kmsg.ConsumerGroupHeartbeat: true, kmsg.OffsetCommit: true,
		kmsg.InitProducerID: true, kmsg.AddPartitionsToTxn: true, kmsg.AddOffsetsToTxn: true, kmsg.TxnOffsetCommit: true, kmsg.EndTxn: true,
	}
	for _, row := range accessRows() {
		if !row.changes || routine[row.key] {
			continue
		}
		c := table.newScene()
		req := row.build(c)
		want := auditLine{"audit": "changed", "principal": access.UserPrefix + superuser, "host": "127.0.0.1", "request": mirrorwire.KeyName(row.key)}
		before := len(s.audit.find(want))
		s.root.succeed(table.versions[row.key].MaxVersion, req)
		lines := s.audit.find(want)[before:]
		if len(lines) == 0 {
			t.Fatalf("%v left no line", row)
		}
		last := lines[len(lines)-1]
		if named := strings.Contains(last["subject"], "scene-") || last["subject"] == "all brokers"; !named || last["action"] == "" {
			t.Errorf("%v does not say what it did to what: %v", row, last)
		}
	}
}

func TestARefusalIsAuditedAndADryRunIsNot(t *testing.T) {
	t.Parallel()
	s := startSecured(t, nil)
	spec := s.root.topicSpec("t", 1)
	s.root.succeed(7, &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{spec}, ValidateOnly: true})
	if lines := s.audit.find(auditLine{"request": "CreateTopics"}); len(lines) > 0 {
		t.Errorf("a dry run left %v", lines)
	}
	s.root.tryCreate(s.root.topicSpec("t", 0))
	s.wantAudit(auditLine{"audit": "change_refused", "request": "CreateTopics", "subject": "topic t"})
	s.dialAnonymous().tryCreate(spec)
	s.wantAudit(auditLine{"audit": "denied", "principal": access.Anonymous, "request": "CreateTopics", "operation": "CREATE", "resource": "t"})
}

func TestTheAllowedPartsOfARequestAreServed(t *testing.T) {
	t.Parallel()
	s := startCoordinating(t)
	s.addRules(owning(anonymousUser, "own.")...)
	a, own, other := s.dialAnonymous(), newScene(s.root, "own.").withTopic(), newScene(s.root, "other.").withTopic()
	other.group = own.group
	want := func(what string, ofOther, ofOwn int16) {
		t.Helper()
		a.wantCode(what+" of another's", ofOther, kerr.TopicAuthorizationFailed)
		a.wantCode(what+" of its own", ofOwn, nil)
	}

	produce := produceBy(other, nil)
	produce.Topics = append(produce.Topics, produceBy(own, nil).Topics...)
	produced := askAdmin[*kmsg.ProduceResponse](a, 13, produce).Topics
	want("produce", produced[0].Partitions[0].ErrorCode, produced[1].Partitions[0].ErrorCode)

	commit := commitIn(other).(*kmsg.OffsetCommitRequest)
	commit.Topics = append(commit.Topics, commitIn(own).(*kmsg.OffsetCommitRequest).Topics...)
	committed := askAdmin[*kmsg.OffsetCommitResponse](a, 10, commit).Topics
	want("commit", committed[0].Partitions[0].ErrorCode, committed[1].Partitions[0].ErrorCode)
	if stored := s.root.fetchOffsets(8, own.group, "").Topics; len(stored) != 1 || stored[0].Topic != own.topic {
		t.Errorf("stored offsets: %+v", stored)
	}

	created := a.tryCreate(a.topicSpec("other.new", 1), a.topicSpec("own.new", 1))
	want("creation", created[0].ErrorCode, created[1].ErrorCode)
	deleted := a.tryDelete(kmsg.DeleteTopicsRequestTopic{Topic: &other.topic}, kmsg.DeleteTopicsRequestTopic{Topic: &own.topic})
	want("deletion", deleted[0].ErrorCode, deleted[1].ErrorCode)
}

func TestAnswersTellWhatTheClientMayDo(t *testing.T) {
	t.Parallel()
	s := startCoordinating(t)
	a, c := s.dialAnonymous(), newScene(s.root, "").withOffset()
	s.addRules(allowing(anonymousUser, kmsg.ACLOperationWrite, access.Topic(c.topic)), allowing(anonymousUser, kmsg.ACLOperationRead, access.Group(c.group)),
		allowing(anonymousUser, kmsg.ACLOperationCreate, access.Cluster))
	req := metadataFor(c.topic)
	req.IncludeClusterAuthorizedOperations, req.IncludeTopicAuthorizedOperations = true, true
	described := askAdmin[*kmsg.MetadataResponse](a, 10, req)
	group := askAdmin[*kmsg.DescribeGroupsResponse](a, 6, &kmsg.DescribeGroupsRequest{Groups: []string{c.group}, IncludeAuthorizedOperations: true}).Groups[0]
	const describe = 1 << kmsg.ACLOperationDescribe
	got := [...]int32{described.AuthorizedOperations, described.Topics[0].AuthorizedOperations, group.AuthorizedOperations}
	if want := [...]int32{0, describe | 1<<kmsg.ACLOperationWrite, describe | 1<<kmsg.ACLOperationRead}; got != want {
		t.Errorf("operations on the cluster, the topic and the group: got %b, want %b", got, want)
	}

	created := a.tryCreate(a.topicSpec("new", 1))[0]
	if a.wantCode("the settings of a new topic", created.ConfigErrorCode, kerr.TopicAuthorizationFailed); created.ErrorCode != 0 || len(created.Configs) > 0 {
		t.Errorf("created: %+v", created)
	}
}

func TestAClientCopiesInATransactionWithTheFewestRights(t *testing.T) {
	t.Parallel()
	s := startCoordinating(t)
	from, to := newScene(s.root, "from-").withRecord(), newScene(s.root, "to-").withTopic()
	s.addUser("alice")
	s.addRules(allowing("alice", kmsg.ACLOperationRead, access.Topic(from.topic)), allowing("alice", kmsg.ACLOperationRead, access.Group(from.group)),
		allowing("alice", kmsg.ACLOperationWrite, access.Topic(to.topic)), allowing("alice", kmsg.ACLOperationWrite, access.TransactionalID(to.txnID)))
	client, ctx := s.clientAs("alice", kgo.ConsumeTopics(from.topic), kgo.ConsumerGroup(from.group), kgo.TransactionalID(to.txnID)), patiently(t)

	fetched := client.PollFetches(ctx)
	s.root.must(fetched.Err())
	s.root.must(client.BeginTransaction())
	s.root.must(client.ProduceSync(ctx, &kgo.Record{Topic: to.topic, Value: fetched.Records()[0].Value}).FirstErr())
	s.root.must(client.EndTransaction(ctx, kgo.TryCommit))
	if got := s.root.fetch(fetchOf(13, to.topic, to.topicID, 0)); !strings.Contains(string(got.RecordBatches), "value") {
		t.Errorf("the copy: %+v", got)
	}
	if denied := s.audit.find(auditLine{"audit": "denied"}); len(denied) > 0 {
		t.Errorf("denied: %v", denied)
	}
}
