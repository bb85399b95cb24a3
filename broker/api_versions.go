package broker

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire"
	"millrace/broker/wire/mirrorwire"
)

// An api is a request that the broker serves.
type api struct {
	min, max int16
	handle   func(*call, kmsg.Request) // Nil for Produce, Fetch and the conditional append, which have codecs of their own.
}

func (a api) serves(version int16) bool { return a.min <= version && version <= a.max }

// apis is the one list of what is served, and so of what is advertised.
var apis map[kmsg.Key]api

// The table is filled here because one of its handlers reads it.
func init() {
	apis = map[kmsg.Key]api{
		kmsg.Produce:                      {0, wire.MaxProduceVersion, nil},
		kmsg.Fetch:                        {4, wire.MaxFetchVersion, nil},
		kmsg.ListOffsets:                  {1, 11, typed(handleListOffsets)},
		kmsg.Metadata:                     {0, 13, typed(handleMetadata)},
		kmsg.OffsetCommit:                 {2, 10, typed(handleOffsetCommit)},
		kmsg.OffsetFetch:                  {1, 10, typed(handleOffsetFetch)},
		kmsg.TxnOffsetCommit:              {0, 6, typed(handleTxnOffsetCommit)},
		kmsg.FindCoordinator:              {0, 6, typed(handleFindCoordinator)},
		kmsg.JoinGroup:                    {0, 9, typed(handleJoinGroup)},
		kmsg.Heartbeat:                    {0, 4, typed(handleHeartbeat)},
		kmsg.LeaveGroup:                   {0, 5, typed(handleLeaveGroup)},
		kmsg.SyncGroup:                    {0, 5, typed(handleSyncGroup)},
		kmsg.DescribeGroups:               {0, 6, typed(handleDescribeGroups)},
		kmsg.ListGroups:                   {0, 5, typed(handleListGroups)},
		kmsg.SASLHandshake:                {0, 1, typed(handleSASLHandshake)},
		kmsg.SASLAuthenticate:             {0, 2, typed(handleSASLAuthenticate)},
		kmsg.ApiVersions:                  {0, 5, typed(handleAPIVersions)},
		kmsg.CreateTopics:                 {0, 7, typed(handleCreateTopics)},
		kmsg.DeleteTopics:                 {0, 6, typed(handleDeleteTopics)},
		kmsg.DeleteRecords:                {0, 2, typed(handleDeleteRecords)},
		kmsg.InitProducerID:               {0, 5, typed(handleInitProducerID)},
		kmsg.AddPartitionsToTxn:           {0, 3, typed(handleAddPartitionsToTxn)},
		kmsg.AddOffsetsToTxn:              {0, 4, typed(handleAddOffsetsToTxn)},
		kmsg.EndTxn:                       {0, 5, typed(handleEndTxn)},
		kmsg.DescribeTransactions:         {0, 0, typed(handleDescribeTransactions)},
		kmsg.ListTransactions:             {0, 2, typed(handleListTransactions)},
		kmsg.OffsetForLeaderEpoch:         {2, 4, typed(handleOffsetForLeaderEpoch)},
		kmsg.DescribeConfigs:              {1, 4, typed(handleDescribeConfigs)},
		kmsg.AlterConfigs:                 {0, 2, typed(handleAlterConfigs)},
		kmsg.CreatePartitions:             {0, 3, typed(handleCreatePartitions)},
		kmsg.DeleteGroups:                 {0, 3, typed(handleDeleteGroups)},
		kmsg.IncrementalAlterConfigs:      {0, 1, typed(handleIncrementalAlterConfigs)},
		kmsg.OffsetDelete:                 {0, 0, typed(handleOffsetDelete)},
		kmsg.AlterReplicaLogDirs:          {1, 2, typed(handleAlterReplicaLogDirs)},
		kmsg.DescribeLogDirs:              {1, 5, typed(handleDescribeLogDirs)},
		kmsg.ElectLeaders:                 {0, 2, typed(handleElectLeaders)},
		kmsg.AlterPartitionAssignments:    {0, 1, typed(handleAlterPartitionReassignments)},
		kmsg.ListPartitionReassignments:   {0, 0, typed(handleListPartitionReassignments)},
		kmsg.DescribeQuorum:               {0, 2, typed(handleDescribeQuorum)},
		kmsg.UpdateFeatures:               {0, 2, typed(handleUpdateFeatures)},
		kmsg.UnregisterBroker:             {0, 0, typed(handleUnregisterBroker)},
		kmsg.DescribeTopicPartitions:      {0, 0, typed(handleDescribeTopicPartitions)},
		kmsg.DescribeCluster:              {0, 2, typed(handleDescribeCluster)},
		kmsg.ConsumerGroupHeartbeat:       {0, 1, typed(handleConsumerGroupHeartbeat)},
		kmsg.ConsumerGroupDescribe:        {0, 1, typed(handleConsumerGroupDescribe)},
		kmsg.DescribeProducers:            {0, 0, typed(handleDescribeProducers)},
		kmsg.WriteTxnMarkers:              {1, 1, typed(handleWriteTxnMarkers)},
		kmsg.DescribeACLs:                 {1, 3, typed(handleDescribeACLs)},
		kmsg.CreateACLs:                   {1, 3, typed(handleCreateACLs)},
		kmsg.DeleteACLs:                   {1, 3, typed(handleDeleteACLs)},
		kmsg.DescribeClientQuotas:         {0, 1, typed(handleDescribeClientQuotas)},
		kmsg.AlterClientQuotas:            {0, 1, typed(handleAlterClientQuotas)},
		kmsg.DescribeUserSCRAMCredentials: {0, 0, typed(handleDescribeUserSCRAMCredentials)},
		kmsg.AlterUserSCRAMCredentials:    {0, 0, typed(handleAlterUserSCRAMCredentials)},
		kmsg.ListConfigResources:          {0, 1, typed(handleListConfigResources)},
		mirrorwire.AppendKey:              {0, 0, nil},
		mirrorwire.RewindKey:              {0, 0, typed(handleMirrorRewind)},
	}
}

func typed[R kmsg.Request](handle func(*call, R)) func(*call, kmsg.Request) {
	return func(c *call, req kmsg.Request) { handle(c, req.(R)) }
}

// checkServed lets any version of ApiVersions through: a client learns from its
// answer which to use.
func checkServed(key kmsg.Key, version int16) error {
	switch a, ok := apis[key]; {
	case !ok:
		return fmt.Errorf("request %d (%s) is not served", key, key.Name())
	case !a.serves(version) && key != kmsg.ApiVersions:
		return fmt.Errorf("version %d of %s is not served", version, mirrorwire.KeyName(key))
	}
	return nil
}

// softwareName is what a client may call itself and its version (KIP-511).
var softwareName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

func handleAPIVersions(c *call, req *kmsg.ApiVersionsRequest) {
	resp := kmsg.NewPtrApiVersionsResponse()
	switch named := req.ClusterID != nil; {
	case req.Version >= 3 && (!softwareName.MatchString(req.ClientSoftwareName) || !softwareName.MatchString(req.ClientSoftwareVersion)),
		req.Version >= 5 && named != (req.NodeID >= 0):
		resp.ErrorCode = kerr.InvalidRequest.Code
	case named && (*req.ClusterID != c.node.clusterID || req.NodeID != c.node.cfg.NodeID):
		resp.ErrorCode = kerr.RebootstrapRequired.Code // The client meant to reach another broker (KIP-1242).
	default:
		withheld := func(key kmsg.Key) bool { return !c.conn.offered(key) }
		resp.ApiKeys = advertise(slices.DeleteFunc(slices.Sorted(maps.Keys(apis)), withheld)...)
		describeFeatures(c, resp)
	}
	c.respond(resp)
}

// refuseAPIVersions answers at version 0, which every client can read.
func refuseAPIVersions(c *call) {
	resp := kmsg.NewPtrApiVersionsResponse()
	resp.ErrorCode, resp.ApiKeys = kerr.UnsupportedVersion.Code, advertise(kmsg.ApiVersions)
	c.header.Version = 0
	c.respond(resp)
}

func advertise(keys ...kmsg.Key) (ranges []kmsg.ApiVersionsResponseApiKey) {
	for _, key := range keys {
		ranges = append(ranges, kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: apis[key].min, MaxVersion: apis[key].max})
	}
	return ranges
}
