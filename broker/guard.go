package broker

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire"
	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
)

// may is mayUnder the newest rules.
func (c *conn) may(request kmsg.Key, op kmsg.ACLOperation, r access.Resource) bool {
	return c.mayUnder(c.shard.node.image.Load().Policy(), request, op, r)
}

// mayUnder reports whether the client may do op to r. It is true unless the rules are
// enforced, and tells the audit log of what they deny.
func (c *conn) mayUnder(policy *access.Policy, request kmsg.Key, op kmsg.ACLOperation, r access.Resource) bool {
	if policy.Mode() == access.Off {
		return true
	}
	verdict, enforced := policy.Decide(c.who, op, r), policy.Mode() == access.Enforce
	if !verdict.Allowed {
		c.shard.audit.Denied(c.who, request, op, r, verdict, enforced)
	}
	return verdict.Allowed || !enforced
}

func (c *call) may(op kmsg.ACLOperation, r access.Resource) bool {
	return c.conn.mayUnder(c.policy, c.header.Key, op, r)
}

// mayQuietly is may with nothing logged, for what is left out of an answer rather than refused.
func (c *call) mayQuietly(op kmsg.ACLOperation, r access.Resource) bool {
	return !c.enforcing() || c.policy.Decide(c.conn.who, op, r).Allowed
}

// hidden reports whether a list must leave r out.
func (c *call) hidden(r access.Resource) bool { return !c.mayQuietly(kmsg.ACLOperationDescribe, r) }

// granted is for the first of two ways to be allowed. It logs nothing, and in audit mode
// it answers as if the rules were enforced, so that the second way is tried and logged.
func (c *call) granted(op kmsg.ACLOperation, r access.Resource) bool {
	return !c.guarded() || c.policy.Decide(c.conn.who, op, r).Allowed
}

func (c *call) guarded() bool { return c.policy.Mode() != access.Off }

func (c *call) enforcing() bool { return c.policy.Mode() == access.Enforce }

// deny is may in the form of an answer: nil, or Kafka's error for a resource of r's type.
// Ask it before looking r up, so that the answer is the same whether or not r exists.
func (c *call) deny(op kmsg.ACLOperation, r access.Resource) *kerr.Error {
	if c.may(op, r) {
		return nil
	}
	switch r.Type {
	case kmsg.ACLResourceTypeTopic:
		return kerr.TopicAuthorizationFailed
	case kmsg.ACLResourceTypeGroup:
		return kerr.GroupAuthorizationFailed
	case kmsg.ACLResourceTypeTransactionalId:
		return kerr.TransactionalIDAuthorizationFailed
	}
	return kerr.ClusterAuthorizationFailed
}

// forbid is deny with a message, which never has r's name: the client may have given only an id.
func (c *call) forbid(op kmsg.ACLOperation, r access.Resource) *metadata.Error {
	kind := c.deny(op, r)
	if kind == nil {
		return nil
	}
	noun := strings.ReplaceAll(strings.ToLower(r.Type.String()), "_", " ")
	return metadata.Errorf(kind, "the access rules do not allow %s on this %s", op, noun)
}

// denyUnless is deny for a topic's operation that one on the cluster allows too.
func (c *call) denyUnless(onCluster, op kmsg.ACLOperation, topic string) *kerr.Error {
	if c.granted(onCluster, access.Cluster) {
		return nil
	}
	return c.deny(op, access.Topic(topic))
}

// denyTopic is deny for a request that names its topics by id if byID. An id that this
// node does not know stops here: a newer image might give it a name that nobody checked.
func (c *call) denyTopic(op kmsg.ACLOperation, name string, id metadata.TopicID, byID bool) *kerr.Error {
	if !byID || !c.guarded() {
		return c.deny(op, access.Topic(name))
	}
	if t := c.image().TopicByID(id); t != nil {
		return c.deny(op, access.Topic(t.Name))
	}
	if c.enforcing() {
		return kerr.UnknownTopicID
	}
	return nil
}

// sift takes out of a request's list, in place, the parts that are denied, and returns their answers.
func sift[P, A any](parts *[]P, deny func(P) *kerr.Error, answer func(P, *kerr.Error) A) (refused []A) {
	*parts = slices.DeleteFunc(*parts, func(part P) bool {
		err := deny(part)
		if err != nil {
			refused = append(refused, answer(part, err))
		}
		return err != nil
	})
	return refused
}

// guarded reports whether there are ACLs to ask, by the image that the shard has taken up.
func (s *shard) guarded() bool { return s.topics.image.Policy().Mode() != access.Off }

// topicRefusal says why a Produce or a Fetch may not reach a topic, or nil. An id that is
// unknown here goes no further, since a shard with a newer image would serve it unchecked.
func (c *conn) topicRefusal(request kmsg.Key, op kmsg.ACLOperation, topic wire.Topic, byID bool) *kerr.Error {
	var name string
	switch t := c.shard.topics.find(topic); {
	case t != nil:
		name = t.Name
	case byID:
		return kerr.UnknownTopicID
	default:
		name = string(topic.Name)
	}
	if !c.may(request, op, access.Topic(name)) {
		return kerr.TopicAuthorizationFailed
	}
	return nil
}
