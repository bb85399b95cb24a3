package differential

import "github.com/twmb/franz-go/pkg/kmsg"

// playCluster sends the requests that need no topic or group.
func playCluster(s *sequence) {
	s.steps(60, s.apiVersions, s.describeCluster, s.findCoordinator, s.initProducerID)
}

func (s *sequence) apiVersions() {
	req := kmsg.NewPtrApiVersionsRequest()
	req.Version = mostly(s, s.version(kmsg.ApiVersions), 99)
	req.ClientSoftwareName, req.ClientSoftwareVersion = mostly(s, "a-client", "", "a client", "-"), mostly(s, "1.0", "", "1.")
	if s.oneIn(2) {
		req.ClusterID, req.NodeID = pick(s, new(ownCluster), new(ownCluster), new("another"), nil), pick[int32](s, 1, 1, 2, -1)
	}
	s.ask(req)
}

func (s *sequence) describeCluster() {
	s.ask(&kmsg.DescribeClusterRequest{
		Version: s.version(kmsg.DescribeCluster), EndpointType: pick[int8](s, 1, 1, 1, 2, 0, 3),
		IncludeClusterAuthorizedOperations: s.oneIn(2), IncludeFencedBrokers: s.oneIn(2),
	})
}

// The kinds of key in FindCoordinator.
const groupKey, transactionKey, shareGroupKey, unknownKey = 0, 1, 2, 9

func (s *sequence) findCoordinator() {
	key := func() string { return pick(s, "a", "b", "", "ünï côdé") }
	req := &kmsg.FindCoordinatorRequest{
		Version: s.version(kmsg.FindCoordinator), CoordinatorType: pick[int8](s, groupKey, groupKey, transactionKey, transactionKey, shareGroupKey, unknownKey),
		CoordinatorKey: key(), CoordinatorKeys: some(s, key),
	}
	if req.CoordinatorType == shareGroupKey {
		s.note(shareKey)
	}
	s.ask(req)
}

func (s *sequence) initProducerID() {
	s.ask(&kmsg.InitProducerIDRequest{
		Version: s.version(kmsg.InitProducerID), TransactionalID: pick(s, nil, nil, nil, new("")),
		TransactionTimeoutMillis: pick[int32](s, 60_000, 0, -1), ProducerID: pick[int64](s, -1, -1, 7), ProducerEpoch: pick[int16](s, -1, -1, 3),
	})
}
