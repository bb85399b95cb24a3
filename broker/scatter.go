package broker

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire"
	"millrace/engine"
	"millrace/netio"
	"millrace/replication"
)

// A scatter takes a call to the shard of each partition that it names, and
// responds when all have come back.
type scatter struct {
	call    *call
	resp    kmsg.Response
	pending int
	// gathered, unless nil, runs on the call's loop just before the response leaves.
	gathered func()
}

// A replicaStep runs on a partition's shard. It fills in that partition's part of
// the response, and touches no other, and then calls done.
type replicaStep func(r *replication.Replica, done func(*kerr.Error))

// A shardStep is a replicaStep for a partition that may have no replica here.
type shardStep func(s *shard, id engine.LogID, done func(*kerr.Error))

func (c *call) scatter(resp kmsg.Response) *scatter {
	return &scatter{call: c, resp: resp, pending: 1}
}

// visit runs step on a partition's replica, and stores the outcome in code.
func (s *scatter) visit(topic string, partition int32, code *int16, step replicaStep) {
	s.visitShard(topic, partition, code, func(owner *shard, id engine.LogID, done func(*kerr.Error)) {
		if r, err := owner.replica(id, false); err == nil {
			step(r, done)
		} else {
			done(err)
		}
	})
}

func (s *scatter) visitShard(topic string, partition int32, code *int16, step shardStep) {
	home := s.call.conn.shard
	id := home.topics.logID(wire.Topic{Name: []byte(topic)}, partition)
	owner := home.node.shards[home.node.shardOf(id)]
	done := func(err *kerr.Error) {
		*code = codeOf(err)
		owner.loop.Send(home.loop, &netio.Task{Run: s.finish})
	}
	s.pending++
	home.loop.Send(owner.loop, &netio.Task{Run: func() {
		owner.refresh()
		if owner.startTiming(s.call.conn) {
			defer owner.stopTiming()
		}
		step(owner, id, done)
	}})
}

// finish is called once by the handler, after its last visit.
func (s *scatter) finish() {
	if s.pending--; s.pending > 0 {
		return
	}
	if s.gathered != nil {
		s.gathered()
	}
	s.call.respond(s.resp)
}

// waitLimit bounds a client's timeout. Kafka answers some requests at once that
// wait for a disk here, so a client may send a timeout that it never meant.
func waitLimit(millis int32) time.Duration {
	return min(max(time.Duration(millis)*time.Millisecond, 5*time.Second), time.Minute)
}
