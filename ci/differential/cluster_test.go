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

func (s *sequence) findCoordinator() {
	const group, transaction, share, unknown = 0, 1, 2, 9
	key := func() string { return pick(s, "a", "b", "", "ünï côdé") }
	req := &kmsg.FindCoordinatorRequest{
		Version: s.version(kmsg.FindCoordinator), CoordinatorType: pick[int8](s, group, group, group, transaction, share, unknown),
		CoordinatorKey: key(), CoordinatorKeys: some(s, key),
	}
	if req.CoordinatorType == share {
		s.note(shareKey)
	}
	s.ask(req)
}

func (s *sequence) initProducerID() {
	req := &kmsg.InitProducerIDRequest{
		Version: s.version(kmsg.InitProducerID), TransactionalID: pick(s, nil, nil, nil, new(""), new("transfers")),
		TransactionTimeoutMillis: pick[int32](s, 60_000, 0, -1), ProducerID: pick[int64](s, -1, -1, 7), ProducerEpoch: pick[int16](s, -1, -1, 3),
	}
	if req.TransactionalID != nil && *req.TransactionalID != "" {
		s.note(transactionalID)
	}
	s.ask(req)
}
