package limits

import (
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/bench/dial"
	"millrace/ci/node"
)

var connectionRows = []row{
	{limit: "socket.request.max.bytes", try: largestProduce},
	{limit: "socket.request.max.bytes", variant: "in full", memory: large, try: largestProduce},
	{limit: "admin.request.max.bytes", try: func(r *rig) {
		padded := func(padding []byte) kmsg.Request {
			req := &kmsg.MetadataRequest{Version: 12}
			req.UnknownTags.Set(99, padding)
			return req
		}
		r.wantHangUp(sized(4*mib+1, frameSize, padded), "admin.request.max.bytes")
		largest := sized(4*mib, frameSize, padded)
		atOnce[*kmsg.MetadataResponse](r, 100, func(int) kmsg.Request { return largest })
	}},
	{limit: "max.request.elements", try: func(r *rig) {
		r.wantHangUp(describeTopics(each(0, 100_001, named)...), "max.request.elements")
		largest := describeTopics(each(0, 100_000, named)...)
		atOnce[*kmsg.DescribeConfigsResponse](r, 10, func(int) kmsg.Request { return largest })
	}},
	{limit: "max.connections", secure: true, try: mostConnections},
	{limit: "max.connections", variant: "in full", memory: large, try: func(r *rig) {
		var files syscall.Rlimit
		if node.Check(r.T, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)); files.Max < 40_000 {
			r.Skipf("a hard limit of %d open files is too low for the default", files.Max)
		}
		mostConnections(r)
	}},
	{limit: "max.connections.per.ip", set: []string{"max.connections.per.ip=20"}, try: func(r *rig) {
		for range 20 - 1 {
			node.Check(r.T, ping(r.dial()))
		}
		r.wantClosed(ping(r.dial()), "max.connections.per.ip")
	}},
	{limit: "connections.max.idle.ms", set: []string{"connections.max.idle.ms=2s"}, try: func(r *rig) {
		began := time.Now()
		node.Check(r.T, ping(r.conn))
		r.wantClosedAfter(began, 2*time.Second, "")
	}},
	{limit: "request.read.timeout.ms", set: []string{"request.read.timeout.ms=2s"}, try: func(r *rig) {
		began := time.Now()
		r.sendAllButOneByte(r.conn, produceRequest(witness, record(nil)))
		r.wantClosedAfter(began, 2*time.Second, "request.read.timeout.ms")
	}},
	// A commit answers no more requests than were read, and commits are spaced.
	{limit: "max.in.flight.requests", set: []string{"journal.commit.spacing.ms=200"}, try: func(r *rig) {
		const rounds = 6
		r.createTopic("t", 1)
		began := time.Now()
		pipeline(r, rounds*64, func(int) kmsg.Request { return produceRequest("t", record(nil)) }, func(i int, resp *kmsg.ProduceResponse) {
			if p := resp.Topics[0].Partitions[0]; p.ErrorCode != 0 || p.BaseOffset != int64(i) {
				r.Fatalf("answer %d is %+v", i, p)
			}
		})
		if took := time.Since(began); took < (rounds-2)*200*time.Millisecond {
			r.Errorf("%d times the limit took %v, which is too few commits", rounds, took)
		}
	}},
	{limit: "in one Fetch", try: func(r *rig) {
		fetch := func(partitions int) kmsg.Request {
			req := node.FetchRequest(witness, 0, 0, mib)
			req.Topics[0].Partitions = each(0, partitions, func(i int) kmsg.FetchRequestTopicPartition {
				return kmsg.FetchRequestTopicPartition{Partition: int32(i), CurrentLeaderEpoch: -1}
			})
			return req
		}
		most := r.budget()/(2*kib) - 1 // The topic counts too.
		r.wantHangUp(fetch(most+1), "--memory")
		r.want(nil, ask[*kmsg.FetchResponse](r, fetch(most)).ErrorCode)
	}},
}

func largestProduce(r *rig) {
	most := r.fitted()["socket.request.max.bytes"]
	r.createTopic("big", 1, "max.message.bytes=200000000")
	padded := func(padding []byte) kmsg.Request { return produceRequest("big", record(padding)) }
	r.wantHangUp(sized(most+1, frameSize, padded), "socket.request.max.bytes")
	largest := sized(most, frameSize, padded)
	for _, resp := range atOnce[*kmsg.ProduceResponse](r, 4, func(int) kmsg.Request { return largest }) {
		r.want(nil, produceError(resp))
	}
}

func mostConnections(r *rig) {
	r.holdConnections(r.fitted()["max.connections"] - 1)
	c, err := r.tryDial()
	if err == nil {
		err = ping(c)
	}
	r.wantClosed(err, "max.connections")
}

// holdConnections opens connections that each hold the largest frame that never waits for memory.
func (r *rig) holdConnections(n int) {
	largest := sized(64*kib, frameSize, func(padding []byte) kmsg.Request { return produceRequest(witness, record(padding)) })
	for range n {
		c := r.dial()
		node.Check(r.T, ping(c))
		r.sendAllButOneByte(c, largest)
	}
}

func (r *rig) sendAllButOneByte(c *dial.Conn, req kmsg.Request) {
	frame := dial.Encode(req)
	node.Check(r.T, c.Send(frame[:len(frame)-1]))
}

func (r *rig) wantClosedAfter(began time.Time, patience time.Duration, cause string) {
	r.Helper()
	_, err := r.conn.Read(make([]byte, 1))
	if waited := time.Since(began); waited < patience {
		r.Errorf("the node waited only %v", waited)
	}
	r.wantClosed(err, cause)
}
