package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

// The kinds of election (KIP-460).
const (
	preferredElection = iota
	uncleanElection
)

// An election is an ElectLeaders request, which goes to the controller in as many
// parts as its size calls for.
type election struct {
	*call
	req      *kmsg.ElectLeadersRequest
	all      bool // The client named no topics, and hears only of elections that were needed.
	changes  []controller.Change
	outcomes []controller.Outcome
}

func handleElectLeaders(c *call, req *kmsg.ElectLeadersRequest) {
	e := &election{call: c, req: req, all: req.Topics == nil}
	if err := c.forbid(kmsg.ACLOperationAlter, access.Cluster); err != nil {
		e.refuse(err)
		return
	}
	if known := req.ElectionType == preferredElection || req.ElectionType == uncleanElection; !known && (e.all || len(req.Topics) > 0) {
		e.refuse(metadata.Errorf(kerr.InvalidRequest, "unknown election type %d", req.ElectionType))
		return
	}
	unclean := req.ElectionType == uncleanElection
	if e.all {
		req.Topics = needingElection(c.image(), unclean)
	}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			e.changes = append(e.changes, controller.ElectLeader{Topic: t.Topic, Partition: p, Unclean: unclean})
		}
	}
	e.proceed(nil)
}

func needingElection(image *metadata.Image, unclean bool) (topics []kmsg.ElectLeadersRequestTopic) {
	for t := range image.Topics() {
		topic := kmsg.ElectLeadersRequestTopic{Topic: t.Name}
		for i, p := range t.Partitions {
			if p.Leader == metadata.NoLeader || !unclean && p.Leader != p.Replicas[0] {
				topic.Partitions = append(topic.Partitions, int32(i))
			}
		}
		topics = append(topics, topic)
	}
	return topics
}

func (e *election) proceed(outcomes []controller.Outcome) {
	e.outcomes = append(e.outcomes, outcomes...)
	rest := e.changes[len(e.outcomes):]
	if len(rest) == 0 {
		e.respond(e.response(func(i int) *metadata.Error { return e.outcomes[i].Err }))
		return
	}
	e.submit(controller.Request{Changes: rest[:min(len(rest), controller.MaxChanges)]}, e.proceed)
}

func (e *election) refuse(err *metadata.Error) {
	resp := e.response(func(int) *metadata.Error { return err })
	resp.ErrorCode = err.Kind.Code
	e.respond(resp)
}

func (e *election) response(outcome func(i int) *metadata.Error) *kmsg.ElectLeadersResponse {
	resp, i := kmsg.NewPtrElectLeadersResponse(), 0
	for _, t := range e.req.Topics {
		topic := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			out := kmsg.ElectLeadersResponseTopicPartition{Partition: p}
			out.ErrorCode, out.ErrorMessage = outcome(i).Wire()
			topic.Partitions, i = append(topic.Partitions, out), i+1
		}
		if e.all {
			topic.Partitions = slices.DeleteFunc(topic.Partitions, func(p kmsg.ElectLeadersResponseTopicPartition) bool {
				return p.ErrorCode == kerr.ElectionNotNeeded.Code
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
