package cli

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire"
	"millrace/coordinator/metadata"
)

// A belief is what a stand-in for a broker holds about the one transactional id.
type belief struct {
	leader, epoch int32 // Of the coordinator's partition.
	found         int32 // The node that FindCoordinator names.
	state         string
}

func TestNoTransactionHangsOnTheWordOfAReplacedCoordinator(t *testing.T) {
	suspect := producerState{Topic: "ledger", ProducerID: 7}
	for name, test := range map[string]struct {
		old, successor belief
		want           error
	}{
		"all know the successor":      {belief{1, 1, 1, ""}, belief{1, 1, 1, txnOngoing}, nil},
		"the old one is cut off":      {belief{0, 0, 0, txnOngoing}, belief{1, 1, 1, txnOngoing}, kerr.NotCoordinator},
		"the old one is found anyway": {belief{1, 1, 0, "CompleteCommit"}, belief{1, 1, 0, txnOngoing}, kerr.NotCoordinator},
	} {
		t.Run(name, func(t *testing.T) {
			open, err := startBelievers(t, test.old, test.successor).openTransactions(t.Context(), []producerState{suspect})
			if !errors.Is(err, test.want) || err == nil && !open[suspect.ProducerID].covers(suspect) {
				t.Errorf("got %+v, %v; want %v", open, err, test.want)
			}
		})
	}
}

// A believer answers from its belief. Its id is its place among the brokers.
type believer struct {
	belief
	id      int32
	brokers []kmsg.MetadataResponseBroker
}

func startBelievers(t *testing.T, beliefs ...belief) *cluster {
	var listeners []net.Listener
	var brokers []kmsg.MetadataResponseBroker
	for id := range beliefs {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { l.Close() })
		listeners = append(listeners, l)
		brokers = append(brokers, kmsg.MetadataResponseBroker{NodeID: int32(id), Host: "127.0.0.1", Port: int32(l.Addr().(*net.TCPAddr).Port)})
	}
	for id, l := range listeners {
		go believer{beliefs[id], int32(id), brokers}.accept(l)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(listeners[0].Addr().String()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return &cluster{client: client, admin: kadm.NewClient(client)}
}

func (b believer) accept(l net.Listener) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		go b.serve(conn)
	}
}

func (b believer) serve(conn net.Conn) {
	defer conn.Close()
	for size := int32(0); binary.Read(conn, binary.BigEndian, &size) == nil; {
		frame := make([]byte, size)
		_, readErr := io.ReadFull(conn, frame)
		header, _, err := wire.ParseHeader(frame)
		if readErr != nil || err != nil {
			return
		}
		resp := b.answer(header.Key)
		resp.SetVersion(header.Version)
		if _, err := conn.Write(wire.AppendResponse(nil, header, resp)); err != nil {
			return
		}
	}
}

func (b believer) answer(key kmsg.Key) kmsg.Response {
	switch key {
	case kmsg.Metadata:
		return &kmsg.MetadataResponse{Brokers: b.brokers, Topics: []kmsg.MetadataResponseTopic{{
			Topic: new(metadata.TransactionsTopic), Partitions: []kmsg.MetadataResponseTopicPartition{{Leader: b.leader, LeaderEpoch: b.epoch}},
		}}}
	case kmsg.FindCoordinator:
		at := b.brokers[b.found]
		return &kmsg.FindCoordinatorResponse{Coordinators: []kmsg.FindCoordinatorResponseCoordinator{{Key: "teller", NodeID: at.NodeID, Host: at.Host, Port: at.Port}}}
	case kmsg.ListTransactions:
		resp := new(kmsg.ListTransactionsResponse)
		if b.state == txnOngoing {
			resp.TransactionStates = []kmsg.ListTransactionsResponseTransactionState{{TransactionalID: "teller", ProducerID: 7, TransactionState: b.state}}
		}
		return resp
	case kmsg.DescribeTransactions:
		s := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: "teller", ProducerID: 7, State: b.state}
		if b.id == b.leader && b.epoch > 0 { // Only the successor knows of the write.
			s.Topics = []kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: "ledger", Partitions: []int32{0}}}
		}
		return &kmsg.DescribeTransactionsResponse{TransactionStates: []kmsg.DescribeTransactionsResponseTransactionState{s}}
	default:
		return &kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{
			{ApiKey: kmsg.Metadata.Int16(), MaxVersion: 12}, {ApiKey: kmsg.FindCoordinator.Int16(), MaxVersion: 4},
			{ApiKey: kmsg.ListTransactions.Int16()}, {ApiKey: kmsg.DescribeTransactions.Int16()}, {ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: 5},
		}}
	}
}
