package limits

import (
	"fmt"
	"net/http"
	"strings"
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
		atOnce[*kmsg.DescribeConfigsResponse](r, 8, func(int) kmsg.Request { return largest }) // More answers of 5 MB may not fit at once.
	}},
	{limit: "max.connections", secure: true, try: mostConnections},
	{limit: "max.connections", variant: "in full", memory: large, try: mostConnections},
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
	{limit: "in answers that clients have yet to read", try: mostUnread},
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

// mostUnread has each client read only the first byte of an answer of almost 16 MiB.
func mostUnread(r *rig) {
	r.awaitGroups()
	r.want(nil, r.commit("g", witness, 1, 4*kib))
	req := &kmsg.OffsetFetchRequest{Version: 5, Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: witness, Partitions: make([]int32, 4000)}}}
	leaveUnread := func() error {
		c := r.dial()
		node.Check(r.T, c.Send(dial.Encode(req)))
		_, err := c.Read(make([]byte, 1))
		return err
	}
	for range r.budget() / 2 / (16 * mib) {
		node.Check(r.T, leaveUnread())
	}
	r.wantClosed(leaveUnread(), "no memory for an answer")
	node.Check(r.T, ping(r.conn))
}

// mostConnections goes as far as the setting allows, or else as far as the limit on open files does.
func mostConnections(r *rig) {
	most, cause := r.fitted()["max.connections"], "max.connections"
	if files := r.openFiles(); files < 4*most {
		if possible := r.gauge("millrace_connections_limit"); possible < most {
			most, cause = possible, "the limit on open files"
		}
		if r.Logf("%d open files allow %d connections", files, most); most < files/4 || most > files/3 {
			r.Error("that is not about a third")
		}
	}
	r.holdConnections(most - 1)
	c, err := r.tryDial()
	if err == nil {
		err = ping(c)
	}
	r.wantClosed(err, cause)
}

func (r *rig) gauge(name string) int {
	_, body := r.wantStatus(r.dialHTTP(), getRequest("/metrics", "Accept: text/plain"), http.StatusOK)
	_, line, _ := strings.Cut(string(body), "\n"+name+" ")
	var value int
	_, err := fmt.Sscan(line, &value)
	node.Check(r.T, err)
	return value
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
