package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
)

func TestRulesAndTheModeBindAnOpenConnectionAtOnce(t *testing.T) {
	t.Parallel()
	s := startSecured(t, nil)
	s.addUser("alice")
	alice, c := s.dialAs("alice"), newScene(s.root, "")
	write := allowing("alice", kmsg.ACLOperationWrite, access.Topic(c.withTopic().topic))
	elsewhere, denial := write, write
	elsewhere.Host, denial.Host, denial.Permission = "192.0.2.1", "127.0.0.1", kmsg.ACLPermissionTypeDeny
	for _, step := range []struct {
		what   string
		change func()
		want   *kerr.Error
	}{
		{"a rule for another host", func() { s.addRules(elsewhere) }, kerr.TopicAuthorizationFailed},
		{"a rule", func() { s.addRules(write) }, nil},
		{"a denial", func() { s.addRules(denial) }, kerr.TopicAuthorizationFailed},
		{"its removal", func() { s.removeRules(denial) }, nil},
		{"the rule's removal", func() { s.removeRules(write) }, kerr.TopicAuthorizationFailed},
		{"audit", func() { s.setMode(access.Audit) }, nil},
		{"enforce", func() { s.setMode(access.Enforce) }, kerr.TopicAuthorizationFailed},
		{"off", func() { s.setMode(access.Off) }, nil},
	} {
		step.change()
		for _, version := range []int16{12, 13} {
			resp, _ := alice.exchange(version, produceIn(c))
			alice.wantOnly("after "+step.what, resp, step.want)
		}
	}
}

func TestAFetchSessionLosesAndRegainsATopic(t *testing.T) {
	t.Parallel()
	s := startSecured(t, nil)
	s.addUser("alice")
	for _, version := range []int16{12, 13} { // By name, and by id.
		alice := s.dialAs("alice")
		kept, lost := newScene(s.root, fmt.Sprint("kept-", version)).withRecord(), newScene(s.root, fmt.Sprint("lost-", version)).withRecord()
		revoked := allowing("alice", kmsg.ACLOperationRead, access.Topic(lost.topic))
		s.addRules(revoked, allowing("alice", kmsg.ACLOperationRead, access.Topic(kept.topic)))

		req := fetchOf(version, kept.topic, kept.topicID, 0)
		req.Topics = append(req.Topics, fetchOf(version, lost.topic, lost.topicID, 0).Topics...)
		req.SessionEpoch = 0
		wantLost := func(what string, want *kerr.Error) {
			t.Helper()
			resp := askAdmin[*kmsg.FetchResponse](alice, version, req)
			if len(resp.Topics) != 2 || resp.SessionID == 0 {
				t.Fatalf("v%d %s: %+v", version, what, resp)
			}
			for _, topic := range resp.Topics {
				var refusal *kerr.Error
				if topic.Topic == lost.topic || topic.TopicID == lost.topicID {
					refusal = want
				}
				p := topic.Partitions[0]
				if alice.wantCode(what, p.ErrorCode, refusal); (len(p.RecordBatches) > 0) != (refusal == nil) || (p.HighWatermark > 0) != (refusal == nil) {
					t.Errorf("v%d %s: %+v", version, what, p)
				}
			}
			req.SessionID, req.SessionEpoch, req.Topics = resp.SessionID, req.SessionEpoch+1, nil
		}
		wantLost("at first", nil)
		s.removeRules(revoked)
		wantLost("once revoked", kerr.TopicAuthorizationFailed)
		lost.withRecord()
		wantLost("after a new record", kerr.TopicAuthorizationFailed)
		s.addRules(revoked)
		wantLost("once granted again", nil)
	}
}

func TestAWaitingFetchGetsNothingWrittenAfterItsRightIsRevoked(t *testing.T) {
	t.Parallel()
	s := startSecured(t, nil)
	s.addUser("alice")
	for _, version := range []int16{12, 13} { // By name, and by id.
		alice, c := s.dialAs("alice"), newScene(s.root, fmt.Sprint("lost-", version)).withTopic()
		rule := allowing("alice", kmsg.ACLOperationRead, access.Topic(c.topic))
		s.addRules(rule)
		req := fetchOf(version, c.topic, c.topicID, 0)
		alice.send(req)
		s.removeRules(rule)
		c.withRecord()

		p := receive[*kmsg.FetchResponse](alice, req).Topics[0].Partitions[0]
		if p.ErrorCode != kerr.TopicAuthorizationFailed.Code || len(p.RecordBatches) > 0 || p.HighWatermark != -1 {
			t.Errorf("v%d: %+v", version, p)
		}
		s.addRules(rule)
		if p := alice.fetch(req); len(p.RecordBatches) == 0 {
			t.Errorf("v%d, once granted again: %+v", version, p)
		}
	}
}

func TestAGroupMemberLosesAndRegainsATopic(t *testing.T) {
	t.Parallel()
	s := startCoordinating(t)
	s.addUser("alice")
	s.addRules(owning("alice", "alice.")...)
	own, shared := s.root.create("alice.topic", 1).TopicID, s.root.create("shared", 1).TopicID
	r := readMatching(s.dialAs("alice"), "alice.group", "alice.*|shared")
	r.awaitTopics(own)

	rule := allowing("alice", kmsg.ACLOperationRead, access.Topic("shared"))
	s.addRules(rule)
	r.awaitTopics(own, shared)
	s.removeRules(rule)
	if r.beat(); len(r.topics) != 1 || r.topics[0] != own {
		t.Errorf("the first heartbeat after the rule went leaves %v", r.topics)
	}
	s.setMode(access.Audit)
	r.awaitTopics(own, shared)
}

func TestReplacingTheBrokersSettingsLeavesTheRulesOn(t *testing.T) {
	t.Parallel()
	s := startSecured(t, nil)
	s.addRules(allowing(anonymousUser, kmsg.ACLOperationAlterConfigs, access.Cluster))
	a := s.dialAnonymous()
	replace := func(configs ...kmsg.AlterConfigsRequestResourceConfig) kmsg.Response {
		resp, _ := a.exchange(2, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, Configs: configs}}})
		return resp
	}
	a.wantOnly("with nothing", replace(), nil)
	a.wantOnly("with the mode", replace(kmsg.AlterConfigsRequestResourceConfig{Name: "acl.mode", Value: new("off")}), kerr.ClusterAuthorizationFailed)
	a.wantCode("making a superuser", a.alter(brokerOwner(""), setTo("super.users", access.Anonymous)), kerr.ClusterAuthorizationFailed)
	a.wantCode("a topic", a.lookUp("t").ErrorCode, kerr.TopicAuthorizationFailed)
	s.root.create("t", 1)
}
