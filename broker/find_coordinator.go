package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

// The kinds of key in FindCoordinator.
const (
	groupKey = iota
	transactionKey
	shareKey
)

// The versions of FindCoordinator at which something begins.
const (
	findManySince  = 4
	findShareSince = 6
)

// A finding is a FindCoordinator request, which may have to wait for the coordinators'
// topic, and for the verdict on a node that seems to have died.
type finding struct {
	*call
	req     *kmsg.FindCoordinatorRequest
	keys    keySpace
	refusal *metadata.Error   // For every key that is not denied.
	denials []*metadata.Error // By key.
}

func handleFindCoordinator(c *call, req *kmsg.FindCoordinatorRequest) {
	if req.Version < findManySince {
		req.CoordinatorKeys = []string{req.CoordinatorKey}
	}
	f := &finding{call: c, req: req, denials: make([]*metadata.Error, len(req.CoordinatorKeys))}
	switch kind := req.CoordinatorType; {
	case kind == groupKey:
		f.lookUp(groupKind.keySpace, c.node.controller.CreateOffsetsTopic)
	case kind == transactionKey:
		f.lookUp(txnKind.keySpace, c.node.controller.CreateTransactionsTopic)
	case kind == shareKey && req.Version >= findShareSince:
		f.answer(cmp.Or(c.forbid(kmsg.ACLOperationClusterAction, access.Cluster), metadata.Errorf(kerr.CoordinatorNotAvailable, "this broker has no share groups")))
	default:
		f.answer(metadata.Errorf(kerr.InvalidRequest, "unknown key type %d", kind))
	}
}

func (f *finding) lookUp(keys keySpace, create func(*metadata.Image) controller.CreateTopic) {
	for i, key := range f.req.CoordinatorKeys {
		f.denials[i] = f.forbid(kmsg.ACLOperationDescribe, keys.resource(key))
	}
	if f.keys = keys; f.image().Topic(keys.topic) != nil || !slices.Contains(f.denials, nil) || f.conn.visiting() {
		f.answer(nil)
		return
	}
	f.node.controller.Submit(f.loop(), controller.Request{Changes: []controller.Change{create(f.image())}}, f.created)
}

func (f *finding) created(outcomes []controller.Outcome) {
	if err := outcomes[0].Err; err != nil && err.Kind != kerr.TopicAlreadyExists {
		f.answer(metadata.Errorf(kerr.CoordinatorNotAvailable, "cannot create %s: %s", f.keys.topic, err.Reason))
	} else {
		f.answer(nil)
	}
}

func (f *finding) answer(refusal *metadata.Error) {
	f.refusal = refusal
	resp, coordinators := f.response(), others{self: f.node.cfg.NodeID}
	for _, found := range resp.Coordinators {
		coordinators.add(found.NodeID)
	}
	if len(coordinators.nodes) == 0 {
		f.respond(resp)
		return
	}
	f.node.suspects.await(f.loop(), coordinators.nodes, func() { f.respond(f.response()) })
}

func (f *finding) response() *kmsg.FindCoordinatorResponse {
	image, resp := f.image(), kmsg.NewPtrFindCoordinatorResponse()
	brokers := f.roster(image)
	for i, key := range f.req.CoordinatorKeys {
		out, err := kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1}, cmp.Or(f.denials[i], f.refusal)
		if err == nil {
			err = f.locate(image.Topic(f.keys.topic), brokers, &out)
		}
		out.ErrorCode, out.ErrorMessage = err.Wire()
		resp.Coordinators = append(resp.Coordinators, out)
	}
	if f.req.Version < findManySince {
		out := resp.Coordinators[0]
		resp.ErrorCode, resp.ErrorMessage, resp.NodeID, resp.Host, resp.Port = out.ErrorCode, out.ErrorMessage, out.NodeID, out.Host, out.Port
	}
	return resp
}

// locate fills in the leader of the partition of t that holds out.Key.
func (f *finding) locate(t *metadata.Topic, brokers roster, out *kmsg.FindCoordinatorResponseCoordinator) *metadata.Error {
	if t == nil {
		return metadata.Errorf(kerr.CoordinatorNotAvailable, "this broker has yet to hear of %s", f.keys.topic)
	}
	partition := f.keys.partitionOf(out.Key, len(t.Partitions))
	b := brokers.reachable(t.Partitions[partition].Leader)
	if b == nil {
		return metadata.Errorf(kerr.CoordinatorNotAvailable, "%s-%d is offline", t.Name, partition)
	}
	out.NodeID, out.Host, out.Port = b.id, b.Host, b.Port
	return nil
}
