package broker_test

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
)

// A right is an operation on a scene's resource of some type.
type right struct {
	op   kmsg.ACLOperation
	kind kmsg.ACLResourceType
}

var (
	readTopic     = right{kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic}
	writeTopic    = right{kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic}
	describeTopic = right{kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic}
	makeTopic     = right{kmsg.ACLOperationCreate, kmsg.ACLResourceTypeTopic}
	deleteTopic   = right{kmsg.ACLOperationDelete, kmsg.ACLResourceTypeTopic}
	readGroup     = right{kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup}
	describeGroup = right{kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup}
	deleteGroup   = right{kmsg.ACLOperationDelete, kmsg.ACLResourceTypeGroup}
	writeTxn      = right{kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTransactionalId}
	describeTxn   = right{kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTransactionalId}

	alterCluster, describeCluster = onCluster(kmsg.ACLOperationAlter), onCluster(kmsg.ACLOperationDescribe)
)

func onCluster(op kmsg.ACLOperation) right { return right{op, kmsg.ACLResourceTypeCluster} }

// An accessRow says what one form of a request needs.
type accessRow struct {
	key  kmsg.Key
	form string
	// needs is in the order of the checks. or, if set, will do in place of the last.
	needs []right
	or    right
	build func(*scene) kmsg.Request

	since int16 // The first version that has this form.
	// changes says that the allowed request shows in the scene's state.
	changes bool
	// gets is the error of the allowed request, on a node that is alone.
	gets *kerr.Error
	// lists is a name that the answer has only if the request is allowed.
	lists func(*scene) string
	// silentBefore is the first version that answers a denial with an error.
	silentBefore int16
}

// neverSpeaks is for a list that only leaves things out.
const neverSpeaks = 100

func needing(rights ...right) []right { return rights }

// always is for a request that is the same in any scene.
func always(req kmsg.Request) func(*scene) kmsg.Request {
	return func(*scene) kmsg.Request { return req }
}

func topicName(c *scene) string { return c.topic }

// accessRows must cover every advertised request. docs/access.md is made from it.
func accessRows() []accessRow {
	return slices.Concat(openRows(), recordRows(), mirrorRows(), topicRows(), groupRows(), transactionRows(), settingsRows(), clusterRows(), securityRows())
}

func openRows() []accessRow {
	return []accessRow{
		{key: kmsg.ApiVersions, build: always(&kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1", NodeID: -1})},
		{key: kmsg.DescribeCluster, build: always(&kmsg.DescribeClusterRequest{EndpointType: 1})},
		// Only the anonymous user sends these two here. The others have logged in by them.
		{key: kmsg.SASLHandshake, gets: kerr.IllegalSaslState, build: always(&kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})},
		{key: kmsg.SASLAuthenticate, gets: kerr.IllegalSaslState, build: always(&kmsg.SASLAuthenticateRequest{})},
	}
}

func recordRows() []accessRow {
	return []accessRow{
		{key: kmsg.Produce, since: 3, needs: needing(writeTopic), changes: true, build: produceIn},
		{key: kmsg.Produce, form: "in a transaction", since: 3, needs: needing(writeTxn, writeTopic), changes: true, build: transactionalProduceIn},
		{key: kmsg.Fetch, needs: needing(readTopic), lists: func(*scene) string { return "value" }, build: func(c *scene) kmsg.Request {
			c.withRecord()
			return fetchOf(0, c.topic, c.topicID, 0)
		}},
		{key: kmsg.ListOffsets, needs: needing(describeTopic), build: func(c *scene) kmsg.Request {
			return &kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
				Topic: c.withTopic().topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: -1}},
			}}}
		}},
		{key: kmsg.OffsetForLeaderEpoch, needs: needing(describeTopic), or: onCluster(kmsg.ACLOperationClusterAction), build: func(c *scene) kmsg.Request {
			return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
				Topic: c.withTopic().topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}},
			}}}
		}},
		{key: kmsg.DeleteRecords, needs: needing(deleteTopic), changes: true, build: deleteRecordsIn},
		{key: kmsg.DescribeProducers, needs: needing(readTopic), build: func(c *scene) kmsg.Request {
			return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: c.withTopic().topic, Partitions: []int32{0}}}}
		}},
	}
}

func deleteRecordsIn(c *scene) kmsg.Request {
	return &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: c.withRecord().topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}},
	}}}
}

func topicRows() []accessRow {
	createAny, deleteAny := onCluster(kmsg.ACLOperationCreate), onCluster(kmsg.ACLOperationDelete)
	return []accessRow{
		{key: kmsg.Metadata, form: "by name", needs: needing(describeTopic), build: func(c *scene) kmsg.Request { return metadataFor(c.withTopic().topic) }},
		{key: kmsg.Metadata, form: "by id", since: 12, needs: needing(describeTopic), lists: topicName, build: func(c *scene) kmsg.Request {
			return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: c.withTopic().topicID}}}
		}},
		{key: kmsg.Metadata, form: "of all topics", needs: needing(describeTopic), lists: topicName, silentBefore: neverSpeaks, build: func(c *scene) kmsg.Request {
			c.withTopic()
			return &kmsg.MetadataRequest{}
		}},
		{key: kmsg.Metadata, form: "that creates a topic", needs: needing(describeTopic, makeTopic), or: createAny, changes: true, build: func(c *scene) kmsg.Request {
			return autoCreation(c.topic)
		}},
		{key: kmsg.DescribeTopicPartitions, form: "by name", needs: needing(describeTopic), build: func(c *scene) kmsg.Request {
			return &kmsg.DescribeTopicPartitionsRequest{Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: c.withTopic().topic}}}
		}},
		{key: kmsg.DescribeTopicPartitions, form: "of all topics", needs: needing(describeTopic), lists: topicName, silentBefore: neverSpeaks, build: func(c *scene) kmsg.Request {
			c.withTopic()
			return &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 2000}
		}},
		{key: kmsg.CreateTopics, needs: needing(makeTopic), or: createAny, changes: true, build: func(c *scene) kmsg.Request {
			return &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: c.topic, NumPartitions: 1, ReplicationFactor: 1}}}
		}},
		{key: kmsg.CreatePartitions, needs: needing(right{kmsg.ACLOperationAlter, kmsg.ACLResourceTypeTopic}), changes: true, build: func(c *scene) kmsg.Request {
			return &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: c.withTopic().topic, Count: 2}}}
		}},
		{key: kmsg.DeleteTopics, form: "by name", needs: needing(deleteTopic), or: deleteAny, changes: true, build: func(c *scene) kmsg.Request {
			return &kmsg.DeleteTopicsRequest{TopicNames: []string{c.withTopic().topic}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &c.topic}}}
		}},
		{key: kmsg.DeleteTopics, form: "by id", since: 6, needs: needing(deleteTopic), or: deleteAny, changes: true, build: deleteByIDIn},
	}
}

func autoCreation(names ...string) *kmsg.MetadataRequest {
	req := metadataFor(names...)
	req.AllowAutoTopicCreation = true
	return req
}

func deleteByIDIn(c *scene) kmsg.Request {
	return &kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: c.withTopic().topicID}}}
}

func groupRows() []accessRow {
	return []accessRow{
		{key: kmsg.FindCoordinator, form: "of a group", needs: needing(describeGroup), build: func(c *scene) kmsg.Request {
			return &kmsg.FindCoordinatorRequest{CoordinatorKey: c.group, CoordinatorKeys: []string{c.group}}
		}},
		{key: kmsg.FindCoordinator, form: "of a share group", since: 6, needs: needing(onCluster(kmsg.ACLOperationClusterAction)), gets: kerr.CoordinatorNotAvailable,
			build: always(&kmsg.FindCoordinatorRequest{CoordinatorType: 2, CoordinatorKeys: []string{"share"}})},
		{key: kmsg.JoinGroup, needs: needing(readGroup), changes: true, build: joinIn},
		{key: kmsg.SyncGroup, needs: needing(readGroup), changes: true, build: syncIn},
		{key: kmsg.Heartbeat, needs: needing(readGroup), build: func(c *scene) kmsg.Request {
			return &kmsg.HeartbeatRequest{Group: c.group, MemberID: c.withMember().memberID, Generation: 1}
		}},
		{key: kmsg.LeaveGroup, needs: needing(readGroup), changes: true, build: func(c *scene) kmsg.Request {
			id := c.withMember().memberID
			return &kmsg.LeaveGroupRequest{Group: c.group, MemberID: id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: id}}}
		}},
		{key: kmsg.ConsumerGroupHeartbeat, needs: needing(readGroup, describeTopic), changes: true, build: consumerJoinIn},
		{key: kmsg.ConsumerGroupDescribe, needs: needing(describeGroup, describeTopic), lists: topicName, build: func(c *scene) kmsg.Request {
			return &kmsg.ConsumerGroupDescribeRequest{Groups: []string{c.withConsumer().group}}
		}},
		{key: kmsg.DescribeGroups, needs: needing(describeGroup), build: func(c *scene) kmsg.Request {
			return &kmsg.DescribeGroupsRequest{Groups: []string{c.withMember().group}}
		}},
		{key: kmsg.ListGroups, needs: needing(describeGroup), or: describeCluster, silentBefore: neverSpeaks, lists: func(c *scene) string { return c.group },
			build: func(c *scene) kmsg.Request {
				c.withMember()
				return &kmsg.ListGroupsRequest{}
			}},
		{key: kmsg.DeleteGroups, needs: needing(deleteGroup), changes: true, build: deleteGroupIn},
		{key: kmsg.OffsetCommit, needs: needing(readGroup, readTopic), changes: true, build: commitIn},
		{key: kmsg.OffsetFetch, needs: needing(describeGroup, describeTopic), build: offsetFetchIn},
		{key: kmsg.OffsetDelete, needs: needing(deleteGroup, readTopic), changes: true, build: deleteOffsetIn},
	}
}

func deleteGroupIn(c *scene) kmsg.Request {
	return &kmsg.DeleteGroupsRequest{Groups: []string{c.withOffset().group}}
}

func deleteOffsetIn(c *scene) kmsg.Request {
	return &kmsg.OffsetDeleteRequest{Group: c.withOffset().group, Topics: []kmsg.OffsetDeleteRequestTopic{{
		Topic: c.topic, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1),
	}}}
}

func transactionRows() []accessRow {
	return []accessRow{
		{key: kmsg.FindCoordinator, form: "of a transactional id", since: 1, needs: needing(describeTxn), build: func(c *scene) kmsg.Request {
			return &kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKey: c.txnID, CoordinatorKeys: []string{c.txnID}}
		}},
		{key: kmsg.InitProducerID, form: "without a transactional id", needs: needing(onCluster(kmsg.ACLOperationIdempotentWrite)), or: writeTopic,
			build: always(&kmsg.InitProducerIDRequest{ProducerID: -1, ProducerEpoch: -1})},
		{key: kmsg.InitProducerID, form: "with a transactional id", needs: needing(writeTxn), changes: true, build: initProducerIn},
		{key: kmsg.AddPartitionsToTxn, needs: needing(writeTxn, writeTopic), changes: true, build: addPartitionsIn},
		{key: kmsg.AddOffsetsToTxn, needs: needing(writeTxn, readGroup), changes: true, build: addOffsetsIn},
		{key: kmsg.TxnOffsetCommit, needs: needing(writeTxn, readGroup, readTopic), changes: true, build: txnCommitIn},
		{key: kmsg.EndTxn, needs: needing(writeTxn), changes: true, build: func(c *scene) kmsg.Request {
			p := c.withTransaction().producer
			return &kmsg.EndTxnRequest{TransactionalID: c.txnID, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Commit: true}
		}},
		{key: kmsg.DescribeTransactions, needs: needing(describeTxn), build: func(c *scene) kmsg.Request {
			return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{c.withProducer().txnID}}
		}},
		{key: kmsg.ListTransactions, needs: needing(describeTxn), silentBefore: neverSpeaks, lists: func(c *scene) string { return c.txnID },
			build: func(c *scene) kmsg.Request {
				c.withProducer()
				return &kmsg.ListTransactionsRequest{DurationFilterMillis: -1}
			}},
		{key: kmsg.WriteTxnMarkers, needs: needing(alterCluster), or: onCluster(kmsg.ACLOperationClusterAction), changes: true, build: abortIn},
	}
}

func abortIn(c *scene) kmsg.Request {
	p := c.withOpenBatch().producer
	return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: c.topic, Partitions: []int32{0}}},
	}}}
}

func settingsRows() []accessRow {
	return slices.Concat(
		settingsRowsOf("of a topic", kmsg.ACLResourceTypeTopic, topicSetting, func(c *scene) settingsOwner { return topicOwner(c.withTopic().topic) }),
		settingsRowsOf("of a group", kmsg.ACLResourceTypeGroup, groupSetting, func(c *scene) settingsOwner { return groupOwner(c.group) }),
		settingsRowsOf("of brokers", kmsg.ACLResourceTypeCluster, brokerSetting, func(*scene) settingsOwner { return brokerOwner("") }),
		[]accessRow{
			{key: kmsg.IncrementalAlterConfigs, form: "of `acl.mode` or `super.users`", needs: needing(onCluster(kmsg.ACLOperationAlterConfigs), alterCluster),
				build: always(editRequest(brokerOwner(""), "acl.mode", "enforce"))},
			{key: kmsg.IncrementalAlterConfigs, form: "of a tenant", needs: needing(onCluster(kmsg.ACLOperationAlterConfigs)), build: func(c *scene) kmsg.Request {
				return editRequest(settingsOwner{ResourceType: access.TenantResource, ResourceName: c.person}, "prefix", c.person)
			}},
			{key: kmsg.ListConfigResources, needs: needing(onCluster(kmsg.ACLOperationDescribeConfigs)), build: always(&kmsg.ListConfigResourcesRequest{})},
		})
}

func settingsRowsOf(form string, kind kmsg.ACLResourceType, setting string, owner func(*scene) settingsOwner) []accessRow {
	alter := needing(right{kmsg.ACLOperationAlterConfigs, kind})
	value := func(c *scene) string { return fmt.Sprint(50_000 + c.serial) }
	return []accessRow{
		{key: kmsg.DescribeConfigs, form: form, needs: needing(right{kmsg.ACLOperationDescribeConfigs, kind}), build: func(c *scene) kmsg.Request {
			return &kmsg.DescribeConfigsRequest{Resources: []settingsOwner{owner(c)}}
		}},
		{key: kmsg.AlterConfigs, form: form, needs: alter, changes: true, build: func(c *scene) kmsg.Request {
			o := owner(c)
			return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
				ResourceType: o.ResourceType, ResourceName: o.ResourceName, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: setting, Value: new(value(c))}},
			}}}
		}},
		{key: kmsg.IncrementalAlterConfigs, form: form, needs: alter, changes: true, build: func(c *scene) kmsg.Request {
			return editRequest(owner(c), setting, value(c))
		}},
	}
}

func editRequest(o settingsOwner, name, value string) kmsg.Request {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: o.ResourceType, ResourceName: o.ResourceName, Configs: []settingEdit{setTo(name, value)}},
	}}
}

func clusterRows() []accessRow {
	return []accessRow{
		{key: kmsg.DescribeLogDirs, needs: needing(describeCluster), lists: topicName, silentBefore: 3, build: func(c *scene) kmsg.Request {
			c.withRecord()
			return &kmsg.DescribeLogDirsRequest{}
		}},
		{key: kmsg.AlterReplicaLogDirs, needs: needing(alterCluster), gets: kerr.LogDirNotFound, build: func(c *scene) kmsg.Request {
			return &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
				Dir: "/elsewhere", Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: c.topic, Partitions: []int32{0}}},
			}}}
		}},
		{key: kmsg.ElectLeaders, needs: needing(alterCluster), gets: kerr.ElectionNotNeeded, build: func(c *scene) kmsg.Request {
			return &kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Topic: c.withTopic().topic, Partitions: []int32{0}}}}
		}},
		{key: kmsg.AlterPartitionAssignments, needs: needing(alterCluster), build: func(c *scene) kmsg.Request {
			return &kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
				Topic: c.withTopic().topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{1}}},
			}}}
		}},
		{key: kmsg.ListPartitionReassignments, needs: needing(describeCluster), build: always(&kmsg.ListPartitionReassignmentsRequest{})},
		{key: kmsg.DescribeQuorum, needs: needing(describeCluster), build: always(&kmsg.DescribeQuorumRequest{
			Topics: []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}},
		})},
		{key: kmsg.UpdateFeatures, needs: needing(alterCluster), build: always(&kmsg.UpdateFeaturesRequest{
			FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: "transaction.version", MaxVersionLevel: 2, UpgradeType: 1}},
		})},
		{key: kmsg.UnregisterBroker, needs: needing(alterCluster), gets: kerr.BrokerIDNotRegistered, build: always(&kmsg.UnregisterBrokerRequest{BrokerID: 9})},
	}
}

func securityRows() []accessRow {
	rule := func(c *scene) access.Rule { return allowing(c.person, kmsg.ACLOperationRead, access.Topic(c.topic)) }
	withRule := func(c *scene) *scene {
		if c.owner != nil {
			c.owner.succeed(3, createRulesRequest(rule(c)))
		}
		return c
	}
	return []accessRow{
		{key: kmsg.DescribeACLs, needs: needing(describeCluster), lists: topicName, build: func(c *scene) kmsg.Request { return describeRulesOf(withRule(c).person) }},
		{key: kmsg.CreateACLs, needs: needing(alterCluster), changes: true, build: func(c *scene) kmsg.Request { return createRulesRequest(rule(c)) }},
		{key: kmsg.DeleteACLs, needs: needing(alterCluster), changes: true, build: func(c *scene) kmsg.Request { return deleteRulesRequest(rule(withRule(c))) }},
		{key: kmsg.DescribeClientQuotas, needs: needing(onCluster(kmsg.ACLOperationDescribeConfigs)), build: always(&kmsg.DescribeClientQuotasRequest{})},
		{key: kmsg.AlterClientQuotas, needs: needing(onCluster(kmsg.ACLOperationAlterConfigs)), changes: true, build: func(c *scene) kmsg.Request {
			return quotaRequest(c.person, access.ProduceBytes, 1000)
		}},
		{key: kmsg.DescribeUserSCRAMCredentials, needs: needing(describeCluster), lists: func(*scene) string { return superuser },
			build: always(&kmsg.DescribeUserSCRAMCredentialsRequest{})},
		{key: kmsg.AlterUserSCRAMCredentials, needs: needing(alterCluster), changes: true, build: func(c *scene) kmsg.Request {
			return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{
				Name: c.person, Mechanism: int8(access.SHA256), Iterations: access.MinIterations, Salt: []byte("salt"), SaltedPassword: make([]byte, 32),
			}}}
		}},
	}
}
