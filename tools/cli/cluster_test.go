package cli

import (
	"crypto/tls"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"millrace/tools/cli/dial"
)

func TestAnUpgradeWaitsForEveryNode(t *testing.T) {
	old, next := &formats{1, 1, 1}, &formats{1, 2, 1}
	for _, test := range []struct {
		nodes    []*formats
		possible int16
		obstacle string
	}{
		{[]*formats{old, old}, 1, ""},
		{[]*formats{next, old, old}, 1, "restart nodes 2,3 with the newer binary"},
		{[]*formats{next, nil, next}, 1, "start or decommission node 2, whose formats are not known"},
		{[]*formats{next, {1, 3, 1}}, 2, ""},
	} {
		var v survey
		for i, f := range test.nodes {
			v.nodes = append(v.nodes, &node{ID: int32(i + 1), formats: f})
		}
		if u, err := v.upgrade(); err != nil || u.Possible != test.possible || u.obstacle() != test.obstacle {
			t.Errorf("got format %d, %q, %v; want format %d, %q", u.Possible, u.obstacle(), err, test.possible, test.obstacle)
		}
	}
}

func TestOnlyVotersThatHoldTheLogAreCountedOn(t *testing.T) {
	type member = kmsg.DescribeQuorumResponseTopicPartitionReplicaState
	q := quorumOf(kmsg.DescribeQuorumResponseTopicPartition{
		HighWatermark: 50,
		CurrentVoters: []member{
			{ReplicaID: 1, LogEndOffset: 50, LastCaughtUpTimestamp: 9000},
			{ReplicaID: 2, LogEndOffset: 49, LastCaughtUpTimestamp: 8900}, // A moment behind.
			{ReplicaID: 3, LogEndOffset: 10, LastCaughtUpTimestamp: 2000},
			{ReplicaID: 4, LogEndOffset: 0, LastCaughtUpTimestamp: -1},
			{ReplicaID: 5, LogEndOffset: 50, LastCaughtUpTimestamp: 9000}, // Since wiped.
		},
		Observers: []member{{ReplicaID: 5}},
	}, nil)
	if !slices.Equal(q.current, []int32{1, 2}) || len(q.voters) != 5 {
		t.Errorf("got %+v", q)
	}
}

func TestANewNodeGetsAFreeID(t *testing.T) {
	for want, taken := range map[int32][]int32{8: {1, 7, 3}, 2: {math.MaxInt32, 1}} {
		if got := freeID(taken); got != want {
			t.Errorf("%v: got %d, want %d", taken, got, want)
		}
	}
}

func TestANewNodeListensAsTheOneThatWasAsked(t *testing.T) {
	const encrypted = " --peer-listen ssl://h:2 --tls-cert NODE.pem --tls-key NODE.key --peer-ca CA.pem"
	login := plain.Auth{}.AsMechanism()
	mutual := &tls.Config{GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return new(tls.Certificate), nil }}
	for want, like := range map[string]*dial.Security{
		"--listen h:1 --peer-listen h:2":                                    {},
		"--listen sasl_plaintext://h:1 --peer-listen h:2":                   {SASL: login},
		"--listen ssl://h:1" + encrypted:                                    {TLS: new(tls.Config)},
		"--listen sasl_ssl://h:1" + encrypted:                               {TLS: new(tls.Config), SASL: login},
		"--listen ssl://h:1" + encrypted + " --tls-client-ca CLIENT-CA.pem": {TLS: mutual},
	} {
		in := invitation{Command: []string{"--listen", "h:1", "--peer-listen", "h:2"}}
		if in.secure(like); strings.Join(in.Command, " ") != want {
			t.Errorf("got %q, want %s", in.Command, want)
		}
	}
}

func TestAPartitionCountsOnANewReplicaOnceItIsInSync(t *testing.T) {
	p := partitionState{Replicas: []int32{3, 4, 1, 2}, Adding: []int32{3, 4}, ISR: []int32{3}}
	for id, want := range map[int32]bool{1: true, 3: true, 4: false, 5: false} {
		if got := p.countsOn([]int32{id}); got != want {
			t.Errorf("node %d: got %v", id, got)
		}
	}
}
