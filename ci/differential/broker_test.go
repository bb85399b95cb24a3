package differential

import (
	"fmt"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/ci/node"
)

const (
	harnessClient = "harness"
	// markerGroup has a setting only in Kafka, and no sequence sees it.
	markerGroup = namePrefix + "marker"
)

// A broker is Kafka or Millrace, as the harness itself talks to it. Nothing sent
// from this file is compared.
type broker struct {
	t         *testing.T
	name      string
	addr      *net.TCPAddr // Whoever connects here is a superuser.
	saslAddr  *net.TCPAddr
	control   [shards]*conn // Opened one after another, so that each of Millrace's shards has one.
	versions  map[kmsg.Key]kmsg.ApiVersionsResponseApiKey
	clusterID string
	dataDir   string
	marks     int
}

// listeners are a broker's addresses without and with a login.
type listeners struct{ plain, sasl string }

func connect(t *testing.T, name string, at listeners) *broker {
	resolve := func(addr string) *net.TCPAddr { return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(addr)) }
	b := &broker{t: t, name: name, addr: resolve(at.plain), saslAddr: resolve(at.sasl), versions: map[kmsg.Key]kmsg.ApiVersionsResponseApiKey{}}
	for i := range b.control {
		b.control[i] = b.dial()
		t.Cleanup(b.control[i].close)
	}
	for _, api := range b.ask(kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ApiKeys {
		b.versions[kmsg.Key(api.ApiKey)] = api
	}
	node.Await(t, name+" to list itself", func() bool { return len(b.metadata().Brokers) > 0 })
	b.clusterID = *b.metadata().ClusterID
	b.dataDir = b.ask(&kmsg.DescribeLogDirsRequest{Version: 1}).(*kmsg.DescribeLogDirsResponse).Dirs[0].Dir
	return b
}

// dial returns a connection that the broker is already reading.
func (b *broker) dial() *conn {
	c := b.open(firstHost, b.addr)
	b.askOn(c, kmsg.NewPtrApiVersionsRequest())
	return c
}

func (b *broker) open(from string, to *net.TCPAddr) *conn {
	tcp, err := net.DialTCP("tcp", &net.TCPAddr{IP: net.ParseIP(from)}, to)
	if err != nil {
		b.t.Fatal(err)
	}
	return &conn{tcp: tcp}
}

func (b *broker) ask(req kmsg.Request) kmsg.Response { return b.askOn(b.control[0], req) }

func (b *broker) askOn(c *conn, req kmsg.Request) kmsg.Response {
	resp, err := c.roundTrip(harnessClient, req)
	if err != nil {
		panic(fmt.Errorf("%s %w, after the harness's own %s", b.name, err, describeRequest(req)))
	}
	return resp
}

// must sends a request of which no part may fail.
func (b *broker) must(c *conn, req kmsg.Request) {
	eachField(reflect.ValueOf(b.askOn(c, req)), func(name string, v reflect.Value) {
		if name == "ErrorCode" && v.Int() != 0 {
			panic(fmt.Errorf("%s answered the harness's own %s with %s", b.name, describeRequest(req), errorName(int16(v.Int()))))
		}
	})
}

func (b *broker) metadata() *kmsg.MetadataResponse {
	return b.ask(&kmsg.MetadataRequest{Version: 12}).(*kmsg.MetadataResponse)
}

// awaitCoordinators waits for producer ids, and for each partition of the coordinators' topics.
func (b *broker) awaitCoordinators() {
	node.Await(b.t, b.name+"'s producer ids", func() bool {
		return b.ask(kmsg.NewPtrInitProducerIDRequest()).(*kmsg.InitProducerIDResponse).ErrorCode == 0
	})
	for _, key := range []string{"a", "b", "c"} {
		node.Await(b.t, b.name+"'s group coordinators", func() bool {
			found := b.ask(&kmsg.FindCoordinatorRequest{CoordinatorKey: key}).(*kmsg.FindCoordinatorResponse)
			return found.ErrorCode == 0 && b.ask(&kmsg.OffsetFetchRequest{Version: 7, Group: key}).(*kmsg.OffsetFetchResponse).ErrorCode == 0
		})
		node.Await(b.t, b.name+"'s transaction coordinators", func() bool {
			found := b.ask(&kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: key, CoordinatorType: transactionKey}).(*kmsg.FindCoordinatorResponse)
			return found.ErrorCode == 0 && b.transaction(key).ErrorCode == kerr.TransactionalIDNotFound.Code
		})
	}
}

func (b *broker) transaction(id string) kmsg.DescribeTransactionsResponseTransactionState {
	return b.ask(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{id}}).(*kmsg.DescribeTransactionsResponse).TransactionStates[0]
}

// awaitCompletion returns once a transactional id has no markers left to write.
func (b *broker) awaitCompletion(id string) {
	node.Await(b.t, b.name+" to complete the transaction of "+id, func() bool { return !strings.HasPrefix(b.transaction(id).State, "Prepare") })
}

// abandon aborts what a transactional id has open, which would otherwise time out in a later sequence.
func (b *broker) abandon(id string) {
	if open := b.transaction(id); open.State == "Ongoing" {
		b.ask(&kmsg.EndTxnRequest{TransactionalID: id, ProducerID: open.ProducerID, ProducerEpoch: open.ProducerEpoch})
		b.awaitCompletion(id)
	}
}

// drain returns once a group's coordinator has dealt with all that was sent to it on
// any connection, and has sent the answers that are due. A stranger's heartbeat changes
// nothing, and is answered only once earlier changes are committed. The first round may
// be read together with an earlier request and overtake it, the second cannot, and the
// third leaves after the answers that became ready together with the second's.
func (b *broker) drain(group string) {
	for range 3 {
		for _, c := range b.control {
			b.askOn(c, &kmsg.HeartbeatRequest{Group: group, MemberID: stranger})
		}
	}
}

// awaitMetadata returns once every part of Kafka has applied what its controller has
// answered. Kafka shows a change before it has applied all of it, but applies one
// lot of changes at a time: so when a second mark shows, the lot with the first is done.
func (b *broker) awaitMetadata() {
	const setting, least, span = "consumer.session.timeout.ms", 45_000, 1_000_000
	describe := &kmsg.DescribeConfigsRequest{Version: 1, Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: markerGroup, ConfigNames: []string{setting},
	}}}
	for range 2 {
		b.marks++
		mark := fmt.Sprint(least + b.marks%span)
		b.ask(&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: markerGroup,
			Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: setting, Value: &mark}},
		}}})
		node.Await(b.t, "Kafka to apply its metadata", func() bool {
			shown := b.ask(describe).(*kmsg.DescribeConfigsResponse).Resources[0].Configs
			return len(shown) == 1 && *shown[0].Value == mark
		})
	}
}
