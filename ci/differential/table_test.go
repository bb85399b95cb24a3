package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Patterns that several matches share.
const (
	perPartition  = "Topics[*].Partitions[*]."
	brokerSetting = "Resources[BROKER 1(|')].Configs"
	oddSpelling   = `"(0|1|1e-1|delete, compact|delete,delete|TRUE| 2000000 |+2000000|2000000.0)"`
	unchanged     = "* IsDefault:false Source:(DEFAULT|STATIC_BROKER)_CONFIG *"
	clusterTiming = "(broker.(heartbeat.interval|session.timeout).ms|controller.quorum.election.timeout.ms|leader.imbalance.check.interval.seconds|replica.lag.time.max.ms|replica.selector.class)"
	groupsAnswer  = "NONE|UNKNOWN_MEMBER_ID|ILLEGAL_GENERATION|FENCED_INSTANCE_ID|STALE_MEMBER_EPOCH|GROUP_ID_NOT_FOUND|OFFSET_METADATA_TOO_LARGE"
	loginFailed   = "SASL_AUTHENTICATION_FAILED"
	closed        = "closed the connection"
	anything      = "*"
	accepted      = "NONE"
)

// knownDifferences is the one list of the ways in which Millrace may answer differently.
var knownDifferences = []knownDifference{
	// Groups.
	{
		what: "A KIP-848 member that waits for partitions is told to beat ten times as often.",
		why:  "It takes them over sooner.",
		matches: []*match{
			{request: kmsg.ConsumerGroupHeartbeat, field: "HeartbeatIntervalMillis", kafka: "5000", millrace: "500", beside: accepted},
		},
	},
	{
		what: "A waiting request gets `REBALANCE_IN_PROGRESS` if its member sends it again, and `UNKNOWN_MEMBER_ID` if the member leaves.",
		why:  "Kafka leaves it unanswered, which blocks its connection.",
		matches: []*match{
			{request: kmsg.JoinGroup, with: resent, field: "answer", kafka: "has not answered", millrace: "*ErrorCode:REBALANCE_IN_PROGRESS*"},
			{request: kmsg.SyncGroup, with: leftWaiting, field: "answer", kafka: "has not answered", millrace: "*ErrorCode:UNKNOWN_MEMBER_ID*"},
			{request: kmsg.SyncGroup, with: resent, field: "answer", kafka: "has not answered", millrace: "*ErrorCode:REBALANCE_IN_PROGRESS*"},
		},
	},
	{
		what: "A restarted static member is described with its new client id.",
		why:  "Kafka keeps showing the first one's.",
		matches: []*match{
			{request: kmsg.DescribeGroups, field: "Groups[*].Members[host-*].ClientID", kafka: anything, millrace: anything},
			{request: kmsg.ConsumerGroupDescribe, field: "Groups[*].Members[host-*].ClientID", kafka: anything, millrace: anything},
		},
	},
	{
		what: "A static KIP-848 member that repeats its join gets its assignment back, not `UNRELEASED_INSTANCE_ID`.",
		why:  "Its first answer may have been lost, and that error stops a consumer for good.",
		matches: []*match{
			{request: kmsg.ConsumerGroupHeartbeat, with: repeatedJoin, field: "ErrorCode", kafka: "UNRELEASED_INSTANCE_ID", millrace: accepted, parts: true},
		},
	},
	{
		what: "A topic that changes while an assignment is already due does not raise the group's epoch again.",
		why:  "The one assignment covers both changes.",
		matches: []*match{
			{request: kmsg.ConsumerGroupHeartbeat, with: doubleChange, field: "MemberEpoch", kafka: anything, millrace: anything, parts: true},
			{request: kmsg.ConsumerGroupDescribe, with: doubleChange, field: "Groups[*].(|Assignment)Epoch", kafka: anything, millrace: anything, parts: true},
		},
	},
	{
		what: "During a rebalance, offsets are protected by the members' latest subscriptions.",
		why:  "Kafka goes by those of the last generation.",
		matches: []*match{
			{request: kmsg.OffsetDelete, with: rebalancing, field: perPartition + "ErrorCode", kafka: "NONE|GROUP_SUBSCRIBED_TO_TOPIC", millrace: "NONE|GROUP_SUBSCRIBED_TO_TOPIC", parts: true},
		},
	},
	{
		what: "A classic group can be joined with the consumer protocol before its first generation.",
		why:  "Kafka fails with `UNKNOWN_SERVER_ERROR`.",
		matches: []*match{
			{request: kmsg.ConsumerGroupHeartbeat, with: rebalancing, field: "ErrorCode", kafka: "UNKNOWN_SERVER_ERROR", millrace: accepted, parts: true},
		},
	},
	{
		what: "When a group leaves the classic protocol, partitions that a member still claims, or was given before an unfinished rebalance, stay its own until it gives them up.",
		why:  "It may still be reading them. Kafka hands them to another at once.",
		matches: []*match{
			{request: kmsg.ConsumerGroupHeartbeat, with: hastyUpgrade, field: "Assignment(|.Topics[*](|.Partitions[*]))", kafka: anything, millrace: "absent|null", parts: true},
			{request: kmsg.ConsumerGroupDescribe, with: hastyUpgrade, field: "Groups[*].Members[*].Assignment.TopicPartitions[*](|.Partitions[*])", kafka: absent, millrace: anything, parts: true},
		},
	},
	{
		what: "When a group turns classic while partitions are moving, members keep what they hold, not what they were to get.",
		why:  "That is what they are reading until the rebalance that follows.",
		matches: []*match{
			{request: kmsg.DescribeGroups, with: hastyDowngrade, field: "Groups[*].Members[*].MemberAssignment.Topics[*](|.Partitions[*])", kafka: anything, millrace: anything, parts: true},
		},
	},

	// Records.
	{
		what: "A partial batch after the first, and a gap in an uncompressed batch's offsets, get `INVALID_RECORD`.",
		why:  "Kafka accepts both, though neither can be stored as the client meant it.",
		matches: []*match{
			{request: kmsg.Produce, with: partialBatch, field: perPartition + "ErrorCode", kafka: accepted, millrace: "INVALID_RECORD", parts: true},
			{request: kmsg.Produce, with: offsetGap, field: perPartition + "ErrorCode", kafka: accepted, millrace: "INVALID_RECORD", parts: true},
		},
	},
	{
		what: "A partition that was never written accepts only sequence 0 from an idempotent producer.",
		why:  "Any other batch has overtaken the first, which would then be refused for good.",
		matches: []*match{
			{request: kmsg.Produce, with: lateStart, field: perPartition + "ErrorCode", kafka: accepted, millrace: "OUT_OF_ORDER_SEQUENCE_NUMBER", parts: true},
		},
	},
	{
		what: "A producer that goes from epoch -1 to a real one must start at sequence 0.",
		why:  "So must any new epoch. Kafka takes such a producer for an unknown one.",
		matches: []*match{
			{request: kmsg.Produce, with: epochless, field: perPartition + "ErrorCode", kafka: accepted, millrace: "OUT_OF_ORDER_SEQUENCE_NUMBER", parts: true},
		},
	},
	{
		what: "A refused batch's answer has no log start offset.",
		why:  "It is there to explain `UNKNOWN_PRODUCER_ID`, which Millrace never sends.",
		matches: []*match{
			{request: kmsg.Produce, field: perPartition + "LogStartOffset", kafka: anything, millrace: "-1", beside: "INVALID_*|OUT_OF_ORDER_SEQUENCE_NUMBER|NOT_ENOUGH_REPLICAS"},
		},
	},
	{
		what: "A retried batch gets an append time only if its topic uses `LogAppendTime`.",
		why:  "Kafka answers a retry with the batch's own timestamp, unlike the first time.",
		matches: []*match{
			{request: kmsg.Produce, field: perPartition + "LogAppendTime", kafka: "1700000000*", millrace: "-1", beside: accepted},
		},
	},
	{
		what: "A refusal names only the first bad record, also if it is cut short, and none if the header is at fault.",
		why:  "Checking stops there. The whole batch is refused either way.",
		matches: []*match{
			{request: kmsg.Produce, field: perPartition + "ErrorRecords[(1|2|3)]", kafka: anything, millrace: absent},
			{request: kmsg.Produce, with: appendTimeFlag, field: perPartition + "ErrorRecords[0]", kafka: anything, millrace: absent},
			{request: kmsg.Produce, with: missingRecord, field: perPartition + "ErrorRecords[0]", kafka: absent, millrace: anything},
		},
	},
	{
		what: "The list of aborted transactions may be null where Kafka's is empty, or the reverse.",
		why:  "Both mean none. Millrace goes by the isolation level alone.",
		matches: []*match{
			{request: kmsg.Fetch, field: perPartition + "AbortedTransactions", kafka: "null|{}", millrace: "null|{}"},
		},
	},
	{
		what: "A current leader epoch below -1 counts as none, and is not fenced.",
		why:  "Kafka's own Fetch takes it so.",
		matches: []*match{
			{request: kmsg.ListOffsets, field: perPartition + "ErrorCode", kafka: "FENCED_LEADER_EPOCH", millrace: accepted},
			{request: kmsg.OffsetForLeaderEpoch, field: perPartition + "ErrorCode", kafka: "FENCED_LEADER_EPOCH", millrace: accepted},
		},
	},
	{
		what: "A partition that is named twice is refused twice, and a topic or a marker without partitions is listed.",
		why:  "The answer mirrors the request.",
		matches: []*match{
			{request: kmsg.ListOffsets, field: "Topics[*].Partitions[*']", kafka: absent, millrace: "*INVALID_REQUEST*"},
			{request: kmsg.WriteTxnMarkers, field: "Markers[*](|.Topics[*])", kafka: absent, millrace: `{ProducerID:*}|{Topic:"*"}`},
			{request: kmsg.ListOffsets, field: "Topics[*]", kafka: absent, millrace: `{Topic:"*"}`},
		},
	},

	// Transactions.
	{
		what: "A producer that fences an open transaction is answered once that is aborted, not with `CONCURRENT_TRANSACTIONS`.",
		why:  "It gets what its retry would get from Kafka, without backing off first.",
		matches: []*match{
			{request: kmsg.InitProducerID, with: firstAttempt, field: "ErrorCode", kafka: "CONCURRENT_TRANSACTIONS", millrace: anything},
		},
	},
	{
		what: "A producer that names a stale or future epoch is fenced, and leaves the open transaction alone.",
		why:  "Kafka aborts it before it looks at the epoch, so a zombie can undo its successor's work.",
		matches: []*match{
			{request: kmsg.InitProducerID, with: zombie, field: "ErrorCode", kafka: accepted, millrace: "PRODUCER_FENCED|INVALID_PRODUCER_EPOCH", parts: true},
			{request: kmsg.DescribeTransactions, with: zombie, field: "TransactionStates[*].State", kafka: anything, millrace: "*Ongoing*", parts: true},
			{request: kmsg.DescribeTransactions, with: zombie, field: "TransactionStates[*].(ProducerEpoch|Topics[*])", kafka: anything, millrace: anything, parts: true},
		},
	},
	{
		what: "A batch that was refused as being outside its transaction has no bearing on later sequences.",
		why:  "Kafka remembers its sequence and refuses every higher one, so a late duplicate fails the producer's next transaction.",
		matches: []*match{
			{request: kmsg.Produce, with: afterRefusal, field: perPartition + "ErrorCode", kafka: "OUT_OF_ORDER_SEQUENCE_NUMBER", millrace: accepted, parts: true},
		},
	},
	{
		what: "A partition that is added twice in one request is answered once.",
		why:  "Kafka answers once or twice, depending on the error.",
		matches: []*match{
			{request: kmsg.AddPartitionsToTxn, field: "Topics[*].Partitions[*']", kafka: anything, millrace: absent},
		},
	},
	{
		what: "Once records of an open transaction are deleted, the last stable offset is the log's start.",
		why:  "Kafka's stays below the start, so a consumer that seeks to the end is out of range.",
		matches: []*match{
			{request: kmsg.Fetch, with: trimmedOpen, field: perPartition + "LastStableOffset", kafka: anything, millrace: anything},
			{request: kmsg.ListOffsets, with: trimmedOpen, field: perPartition + "Offset", kafka: anything, millrace: anything},
		},
	},
	{
		what: "A topic that is deleted and created again is no longer in the transaction, and gets no marker.",
		why:  "It is another topic. Kafka goes by the name.",
		matches: []*match{
			{request: kmsg.Produce, with: recreated, field: perPartition + "ErrorCode", kafka: accepted, millrace: "INVALID_TXN_STATE|TRANSACTION_ABORTABLE", parts: true},
		},
	},
	{
		what: "A request with transactional batches of two producers is refused whole, also if one is for an unknown partition.",
		why:  "No client sends one. Kafka drops unknown partitions before it looks.",
		matches: []*match{
			{request: kmsg.Produce, with: twoProducers, field: perPartition + "ErrorCode", kafka: anything, millrace: "INVALID_PRODUCER_ID_MAPPING", parts: true},
		},
	},
	{
		what: "Once a transaction's offsets have been deleted, with their group or topic, its next ones are refused if they name a wrong transactional id.",
		why:  "The coordinator is asked whenever no offset is pending. Kafka asks once in a transaction.",
		matches: []*match{
			{request: kmsg.TxnOffsetCommit, with: wrongProducer, field: perPartition + "ErrorCode", kafka: groupsAnswer, millrace: "INVALID_(PRODUCER_ID_MAPPING|REQUEST)", parts: true},
		},
	},
	{
		what: "A transactional batch without a producer id is refused.",
		why:  "Kafka stores it, though no marker can ever commit or abort it.",
		matches: []*match{
			{request: kmsg.Produce, with: noProducer, field: perPartition + "ErrorCode", kafka: accepted, millrace: "INVALID_PRODUCER_ID_MAPPING", parts: true},
		},
	},
	{
		what: "AddPartitionsToTxn is served up to version 3, and WriteTxnMarkers at version 1.",
		why:  "Later versions add only what one broker tells another. Millrace's nodes do that on the peer listener.",
		matches: []*match{
			{request: kmsg.ApiVersions, field: "ApiKeys[24].MaxVersion", kafka: "5", millrace: "3"},
			{request: kmsg.ApiVersions, field: "ApiKeys[27].MaxVersion", kafka: "2", millrace: "1"},
		},
	},
	{
		what:    "`transaction.version` cannot be lowered from 2.",
		why:     "Clients of the first protocol version are served at that level too.",
		matches: []*match{{request: kmsg.UpdateFeatures, with: downgrade, field: "ErrorCode", kafka: accepted, millrace: "INVALID_UPDATE_VERSION"}},
	},
	{
		what: "`transaction.max.timeout.ms` is an hour by default, not 15 minutes.",
		why:  "Flink's exactly-once sink asks for an hour.",
		matches: []*match{
			{request: kmsg.DescribeConfigs, field: brokerSetting + "[transaction.max.timeout.ms].ConfigSynonyms[1].Value", kafka: `"900000"`, millrace: `"3600000"`},
		},
	},
	{
		what: "A malformed transactional batch is refused before the coordinator is asked, and so adds no partition to the transaction.",
		why:  "Nothing is written for it. Kafka asks first, and may give the coordinator's error.",
		matches: []*match{
			{request: kmsg.Produce, with: controlFlag, field: perPartition + "ErrorCode", kafka: "INVALID_(TXN_STATE|PRODUCER_*)|TRANSACTION_ABORTABLE", millrace: "INVALID_RECORD"},
		},
	},

	// Topics.
	{
		what: "A request that creates a topic is answered with the topic, not with `UNKNOWN_TOPIC_OR_PARTITION`.",
		why:  "It saves the client a retry.",
		matches: []*match{
			{request: kmsg.Metadata, with: createsTopic, field: "Topics[*].ErrorCode", kafka: "UNKNOWN_TOPIC_OR_PARTITION", millrace: accepted},
		},
	},
	{
		what: "Names that differ only in `.` and `_` collide also within one request.",
		why:  "Kafka checks them only against topics that exist.",
		matches: []*match{
			{request: kmsg.CreateTopics, with: collision, field: "Topics[*d(.|_)e].ErrorCode", kafka: anything, millrace: "INVALID_TOPIC_EXCEPTION", parts: true},
		},
	},
	{
		what: "A topic that is named twice is refused with both its name and its id.",
		why:  "Kafka repeats only the one that it was given.",
		matches: []*match{
			{request: kmsg.DeleteTopics, with: namedTwice, field: "Topics[*].TopicID", kafka: "zero", millrace: anything, beside: "INVALID_REQUEST"},
			{request: kmsg.DeleteTopics, with: namedTwice, field: "Topics[*]", kafka: "{Topic:null * ErrorCode:INVALID_REQUEST}|absent", millrace: "absent|* ErrorCode:INVALID_REQUEST}"},
		},
	},

	// Settings.
	{
		what: "The broker has other settings, and no loggers. Some that Kafka can change while it runs are read-only, `default.replication.factor` is not, and seven have another type or default.",
		why:  "[settings.md](settings.md) lists those that it has.",
		matches: []*match{
			{request: kmsg.DescribeConfigs, field: brokerSetting + "[*]", kafka: unchanged, millrace: absent},
			{request: kmsg.DescribeConfigs, field: brokerSetting + "[*]", kafka: absent, millrace: unchanged},
			{request: kmsg.DescribeConfigs, field: brokerSetting + "[(group.|log.cleaner.|max.connection|producer.id.|sasl.|transaction.)*].ReadOnly", kafka: "false", millrace: "true"},
			{request: kmsg.DescribeConfigs, field: brokerSetting + "[(log.cleaner.io.max.bytes.per.second|max.connections|max.connection.creation.rate)].(|ConfigSynonyms[0].)Value", kafka: anything, millrace: anything},
			{request: kmsg.DescribeConfigs, field: brokerSetting + "[sasl.server.max.receive.size].(|ConfigSynonyms[0].)Value", kafka: `"524288"`, millrace: `"16384"`},
			{request: kmsg.DescribeConfigs, field: brokerSetting + "[sasl.enabled.mechanisms].ConfigSynonyms[1].Value", kafka: `"GSSAPI"`, millrace: `"PLAIN,*"`},
			{request: kmsg.DescribeConfigs, field: brokerSetting + "[(log.cleaner.io.max.bytes.per.second|(offsets.topic|transaction.state.log).replication.factor)].ConfigType", kafka: "DOUBLE|SHORT", millrace: "LONG|INT"},
			{request: kmsg.DescribeConfigs, field: brokerSetting + "[default.replication.factor].ReadOnly", kafka: "true", millrace: "false"},
			{request: kmsg.ListConfigResources, field: "ConfigResources[8 1]", kafka: anything, millrace: absent},
		},
	},
	{
		what: "The settings of a logger or of client metrics get `INVALID_REQUEST`.",
		why:  "There are none.",
		matches: []*match{
			{request: kmsg.DescribeConfigs, with: lackingKind, field: "Resources[*].ErrorCode", kafka: accepted, millrace: "INVALID_REQUEST"},
			{request: kmsg.IncrementalAlterConfigs, with: lackingKind, field: "Resources[*].ErrorCode", kafka: accepted, millrace: "INVALID_REQUEST"},
		},
	},
	{
		what: "These are refused: `unclean.leader.election.enable` for one broker, a `cleanup.policy` other than `compact` for an internal topic, and a throttled rate of 0.",
		why:  "Nodes must agree on elections, retention would delete offsets and transactions, and a copy would never end.",
		matches: []*match{
			{request: kmsg.IncrementalAlterConfigs, with: unsafeSetting, field: "Resources[*].ErrorCode", kafka: accepted, millrace: "INVALID_(CONFIG|REQUEST)"},
		},
	},
	{
		what: "Heartbeats, sessions, elections, a follower's lag and the check of leaders' balance have smaller defaults, and the rack-aware replica selector is on.",
		why:  "A failover takes seconds at most, and a consumer that names its rack wants to read there.",
		matches: []*match{
			{request: kmsg.DescribeConfigs, field: brokerSetting + "[" + clusterTiming + "].(|ConfigSynonyms[*].)Value", kafka: anything, millrace: anything},
			{request: kmsg.DescribeConfigs, field: brokerSetting + "[replica.selector.class].ConfigSynonyms[0]", kafka: absent, millrace: anything},
		},
	},
	{
		what: "An unknown broker setting is refused.",
		why:  "It is most likely a typing error. Kafka stores it for plug-ins.",
		matches: []*match{
			{request: kmsg.AlterConfigs, with: unknownSetting, field: "Resources[BROKER*].ErrorCode", kafka: accepted, millrace: "INVALID_REQUEST", parts: true},
			{request: kmsg.IncrementalAlterConfigs, with: unknownSetting, field: "Resources[BROKER*].ErrorCode", kafka: accepted, millrace: "INVALID_REQUEST", parts: true},
		},
	},
	{
		what: "A broker default takes the same values as its topic setting: `log.retention.ms` may be 0 and not below -1, and a list may repeat an item.",
		why:  "One rule serves both.",
		matches: []*match{
			{request: kmsg.AlterConfigs, with: topicRule, field: "Resources[BROKER*].ErrorCode", kafka: "NONE|INVALID_REQUEST", millrace: "NONE|INVALID_REQUEST", parts: true},
			{request: kmsg.IncrementalAlterConfigs, with: topicRule, field: "Resources[BROKER*].ErrorCode", kafka: "NONE|INVALID_REQUEST", millrace: "NONE|INVALID_REQUEST", parts: true},
		},
	},
	{
		what: "A topic's `min.compaction.lag.ms` is checked against its own `max.compaction.lag.ms`, not against the broker's default for it.",
		why:  "That default can change later anyway.",
		matches: []*match{
			{request: kmsg.IncrementalAlterConfigs, with: leastLag, field: "Resources[TOPIC *].ErrorCode", kafka: "INVALID_CONFIG", millrace: accepted, parts: true},
		},
	},
	{
		what: "Appending to a broker setting that is no list gets `INVALID_REQUEST`, not `INVALID_CONFIG`. Appending nothing to a list is allowed.",
		why:  "Every bad broker setting gets the same error, and an empty text is an empty list everywhere.",
		matches: []*match{
			{request: kmsg.IncrementalAlterConfigs, with: listEdit, field: "Resources[BROKER*].ErrorCode", kafka: "INVALID_CONFIG", millrace: "INVALID_REQUEST"},
			{request: kmsg.IncrementalAlterConfigs, with: emptyAppend, field: "Resources[*].ErrorCode", kafka: "INVALID_CONFIG", millrace: accepted, parts: true},
		},
	},
	{
		what: "The cluster's stored `min.insync.replicas` may be removed. There is none unless it was given.",
		why:  "Kafka stores one when it is formatted, and refuses to remove it.",
		matches: []*match{
			{request: kmsg.AlterConfigs, with: dropsMinInSync, field: "Resources[BROKER].ErrorCode", kafka: "INVALID_CONFIG", millrace: accepted, parts: true},
			{request: kmsg.IncrementalAlterConfigs, with: dropsMinInSync, field: "Resources[BROKER].ErrorCode", kafka: "INVALID_CONFIG", millrace: accepted},
		},
	},
	{
		what: "Values are always shown in their normal form, such as `1.0` for `1`.",
		why:  "They are stored so. Kafka shows the text as it was given in synonyms, for a new topic and for the cluster.",
		matches: []*match{
			{request: kmsg.DescribeConfigs, field: "Resources[*].Configs[*].ConfigSynonyms[*].Value", kafka: oddSpelling, millrace: anything},
			{request: kmsg.CreateTopics, field: "Topics[*].Configs[*].Value", kafka: oddSpelling, millrace: anything},
			{request: kmsg.DescribeConfigs, field: "Resources[BROKER*].Configs[*].Value", kafka: oddSpelling, millrace: anything},
		},
	},
	{
		what: "Synonyms include defaults in hours and, for the cluster, the built-in default. They leave out a `min.insync.replicas` from the command line, and those of share and streams settings.",
		why:  "They are the sources that Millrace consults.",
		matches: []*match{
			{request: kmsg.DescribeConfigs, field: "Resources[*].Configs[*].ConfigSynonyms[*]", kafka: absent, millrace: `{Name:"log.*.hours" * Source:DEFAULT_CONFIG}`},
			{request: kmsg.DescribeConfigs, field: "Resources[BROKER(|')].Configs[*].ConfigSynonyms[*]", kafka: absent, millrace: "* Source:DEFAULT_CONFIG}"},
			{request: kmsg.DescribeConfigs, field: "Resources[*].Configs[min.insync.replicas].ConfigSynonyms[*].Source", kafka: "STATIC_BROKER_CONFIG", millrace: "DEFAULT_CONFIG"},
			{request: kmsg.DescribeConfigs, field: "Resources[*].Configs[min.insync.replicas].ConfigSynonyms[*]", kafka: "* Source:DEFAULT_CONFIG}", millrace: absent},
			{request: kmsg.DescribeConfigs, field: "Resources[GROUP_CONFIG *].Configs[(share|streams|errors).*].ConfigSynonyms[0]", kafka: anything, millrace: absent},
		},
	},

	// Logins and access rules.
	{
		what:    "SCRAM challenges an unknown user, or a delegation token, like any other, and refuses it at the last step.",
		why:     "Kafka refuses at the first, which tells a stranger which users exist.",
		matches: slices.Concat(onlyKafkaRefuses(unknownUser), onlyKafkaRefuses(delegationToken)),
	},
	{
		what:    "SCRAM accepts the header `y,,`. It refuses a mandatory extension, and a last message that binds to another header than the first had.",
		why:     "RFC 5802 requires all three of a server that offers no channel binding.",
		matches: slices.Concat(onlyKafkaRefuses(couldBind), onlyMillraceRefuses(mandatoryExtension), onlyMillraceRefuses(wrongBinding)),
	},
	{
		what:    "SCRAM accepts a last message with the client's nonce once more in front.",
		why:     "librdkafka before 2.6.1 sends that. The proof still covers the server's nonce.",
		matches: onlyKafkaRefuses(doubledNonce),
	},
	{
		what:    "SCRAM lets a user whose name has `,` or `=` give that name as the one to act as.",
		why:     "RFC 5802 escapes both names. Kafka unescapes only one before it compares them.",
		matches: onlyKafkaRefuses(escapedActor),
	},
	{
		what:    "ApiVersions is answered more than once before a login.",
		why:     "It tells nothing new, and `login.max.requests` limits it. Kafka closes the connection at the second.",
		matches: []*match{{request: kmsg.ApiVersions, with: secondGreeting, field: "answer", kafka: closed, millrace: "{ErrorCode:NONE *"}},
	},
	{
		what:    "A second login by another mechanism gets `SASL_AUTHENTICATION_FAILED` at its last step.",
		why:     "A login is judged once, at its end. Kafka closes the connection after the handshake.",
		matches: []*match{{request: kmsg.SASLAuthenticate, with: otherMechanism, field: "answer", kafka: closed, millrace: `{ErrorCode:NONE SASLAuthBytes:"a longer nonce,*`}},
	},
	{
		what: "A request that interrupts a login closes the connection unanswered.",
		why:  "Nothing else is decoded for a stranger. Kafka answers `ILLEGAL_SASL_STATE` first.",
		matches: []*match{
			{request: kmsg.ApiVersions, with: unfinishedLogin, field: "answer", kafka: "{ErrorCode:ILLEGAL_SASL_STATE *", millrace: closed},
			{request: kmsg.DescribeCluster, with: unfinishedLogin, field: "answer", kafka: "{ThrottleMillis:0 ErrorCode:ILLEGAL_SASL_STATE *", millrace: closed},
		},
	},
	{
		what:    "A SCRAM proof of the wrong length gets `SASL_AUTHENTICATION_FAILED`.",
		why:     "It is a wrong proof. Kafka closes the connection unanswered.",
		matches: []*match{{request: kmsg.SASLAuthenticate, with: shortProof, field: "answer", kafka: closed, millrace: "{ErrorCode:" + loginFailed + " *"}},
	},
	{
		what:    "A credential with an empty salt, or a salted password of the wrong length, gets `UNACCEPTABLE_CREDENTIAL`.",
		why:     "It is a client's mistake. Kafka stores it, in place of the one that worked.",
		matches: []*match{{request: kmsg.AlterUserSCRAMCredentials, with: oddCredential, field: "Results[*].ErrorCode", kafka: accepted, millrace: "UNACCEPTABLE_CREDENTIAL"}},
	},
	{
		what: "`acl.mode` and `super.users` are settings of the cluster, which can be read and changed.",
		why:  "Rules can be turned on without a restart. Kafka has its authorizer and superusers in each node's file.",
		matches: []*match{
			{request: kmsg.DescribeConfigs, field: "Resources[BROKER*].Configs[(acl.mode|super.users)]", kafka: absent, millrace: "* Source:DYNAMIC_DEFAULT_BROKER_CONFIG *"},
			{request: kmsg.DescribeConfigs, field: brokerSetting + "[super.users].*(|[*](|.*))", kafka: anything, millrace: anything},
		},
	},
	{
		what: "A rule or a filter with an unknown type, operation or permission, and a rule with `ANY`, get `INVALID_REQUEST`, or the denial if one is due.",
		why:  "Kafka closes the connection, fails the whole request with `UNKNOWN_SERVER_ERROR`, or lists nothing as if no such rule existed.",
		matches: []*match{
			{request: kmsg.CreateACLs, with: oddCode, field: "answer", kafka: closed, millrace: "*ErrorCode:(INVALID_REQUEST|CLUSTER_AUTHORIZATION_FAILED)*"},
			{request: kmsg.CreateACLs, with: oddCode, field: "Results[*].ErrorCode", kafka: "UNKNOWN_SERVER_ERROR", millrace: "INVALID_REQUEST"},
			{request: kmsg.DescribeACLs, with: oddCode, field: "answer", kafka: closed, millrace: "*ErrorCode:(INVALID_REQUEST|CLUSTER_AUTHORIZATION_FAILED)*"},
			{request: kmsg.DescribeACLs, with: oddCode, field: "ErrorCode", kafka: accepted, millrace: "INVALID_REQUEST"},
			{request: kmsg.DeleteACLs, with: oddCode, field: "answer", kafka: closed, millrace: "*ErrorCode:(INVALID_REQUEST|CLUSTER_AUTHORIZATION_FAILED)*"},
		},
	},
	{
		what: "A KIP-848 member that may no longer describe a topic loses its partitions of it.",
		why:  "Kafka checks only a heartbeat that names the topic, so the member goes on learning of it, and keeps its partitions from members that may read them.",
		matches: []*match{
			{request: kmsg.ConsumerGroupHeartbeat, with: lostSight, field: "MemberEpoch|Assignment(|.Topics[*])", kafka: anything, millrace: anything, beside: accepted, parts: true},
		},
	},

	// Quotas.
	{
		what:    "A user or a client id can have a `connection_creation_rate`.",
		why:     "[Tenants](tenants.md) may share an address.",
		matches: []*match{{request: kmsg.AlterClientQuotas, with: userConnections, field: "Entries[*].ErrorCode", kafka: "INVALID_REQUEST", millrace: accepted}},
	},
	{
		what: "A quota's `ip` must be an address, not a host's name, and is described in its shortest form.",
		why:  "Nothing is looked up, and an address has one quota however it is spelled.",
		matches: []*match{
			{request: kmsg.AlterClientQuotas, with: looseAddress, field: "Entries[*].ErrorCode", kafka: accepted, millrace: "INVALID_REQUEST"},
			{request: kmsg.DescribeClientQuotas, with: longAddress, field: `Entries[{{Type:"ip" Name:"0:0:0:0:0:0:0:1"}}]`, kafka: anything, millrace: absent},
			{request: kmsg.DescribeClientQuotas, with: longAddress, field: `Entries[{{Type:"ip" Name:"::1"}}]`, kafka: absent, millrace: anything},
		},
	},
	{
		what: "A quota's entity that has a type twice, such as two users, gets `INVALID_REQUEST`.",
		why:  "Kafka drops all but the last, and answers for an entity that was not asked for.",
		matches: []*match{
			{request: kmsg.AlterClientQuotas, with: repeatedType, field: `Entries[{{Type:"user" *}}]`, kafka: "{ErrorCode:(NONE|INVALID_REQUEST) *", millrace: absent},
			{request: kmsg.AlterClientQuotas, with: repeatedType, field: `Entries[{{Type:"user" *} {Type:"user" *}}]`, kafka: absent, millrace: "{ErrorCode:INVALID_REQUEST *"},
		},
	},
	{
		what:    "An entity that AlterClientQuotas names twice keeps its quotas.",
		why:     "Both answer `INVALID_REQUEST`, but Kafka makes the first change all the same.",
		matches: []*match{{request: kmsg.DescribeClientQuotas, with: repeatedEntity, field: `Entries[{{Type:"user" Name:"*-twice"}}]`, kafka: anything, millrace: absent}},
	},

	// All others.
	{
		what: "A member of the quorum always has a directory id, and a node on its own has no listener.",
		why:  "The id tells a node from its former self. Only `--peer-listen` opens a port for the quorum.",
		matches: []*match{
			{request: kmsg.DescribeQuorum, field: perPartition + "CurrentVoters[*].ReplicaDirectoryID", kafka: "zero", millrace: anything},
			{request: kmsg.DescribeQuorum, field: "Nodes[1].Listeners[CONTROLLER]", kafka: anything, millrace: absent},
		},
	},
	{
		what: "Fewer requests are listed, and the only features are `transaction.version` and `millrace.format`.",
		why:  "Only what works is advertised.",
		matches: []*match{
			{request: kmsg.ApiVersions, field: "ApiKeys[*]", kafka: anything, millrace: absent},
			{request: kmsg.ApiVersions, field: "(Supported|Finalized)Features[(eligible.leader.replicas|group|kraft|metadata|share|streams).version]", kafka: anything, millrace: absent},
			{request: kmsg.ApiVersions, field: "FinalizedFeaturesEpoch", kafka: anything, millrace: "2"},
			{request: kmsg.ApiVersions, field: "(Supported|Finalized)Features[millrace.format]", kafka: absent, millrace: anything},
		},
	},
	{
		what:    "Requests 19794 and 19795 are listed.",
		why:     "They are [the mirror's](mirror-protocol.md). Clients pass over keys that they do not know.",
		matches: []*match{{request: kmsg.ApiVersions, field: "ApiKeys[(19794|19795)]", kafka: absent, millrace: anything}},
	},
	{
		what:    "CreateTopics 0 and 1 and DeleteTopics 0 are served.",
		why:     "Kafka 4 dropped them, but some clients still send them.",
		matches: []*match{{request: kmsg.ApiVersions, field: "ApiKeys[(19|20)].MinVersion", kafka: "1|2", millrace: "0"}},
	},
	{
		what: "A share group's key gets `COORDINATOR_NOT_AVAILABLE`.",
		why:  "There are no share groups.",
		matches: []*match{
			{request: kmsg.FindCoordinator, with: shareKey, field: "Coordinators[*].ErrorCode", kafka: "INVALID_REQUEST", millrace: "COORDINATOR_NOT_AVAILABLE"},
		},
	},
	{
		what: "A malformed batch gets `INVALID_RECORD`, an unknown operation `INVALID_REQUEST`, an empty topic name `INVALID_TOPIC_EXCEPTION`, and an epoch without a member id `UNKNOWN_MEMBER_ID`, not `UNKNOWN_SERVER_ERROR`.",
		why:  "Kafka's answer comes from an uncaught exception.",
		matches: []*match{
			{request: kmsg.Produce, with: unknownCodec, field: perPartition + "ErrorCode", kafka: "UNKNOWN_SERVER_ERROR", millrace: "INVALID_RECORD"},
			{request: kmsg.IncrementalAlterConfigs, with: unknownEdit, field: "Resources[*].ErrorCode", kafka: "UNKNOWN_SERVER_ERROR", millrace: "INVALID_*|UNKNOWN_TOPIC_*"},
			{request: kmsg.Produce, with: offsetGap, field: perPartition + "ErrorCode", kafka: "UNKNOWN_SERVER_ERROR", millrace: "INVALID_RECORD"},
			{request: kmsg.OffsetFetch, with: nameless, field: "Groups[*].ErrorCode", kafka: "UNKNOWN_SERVER_ERROR", millrace: "UNKNOWN_MEMBER_ID"},
			{request: kmsg.DescribeTopicPartitions, with: emptyName, field: "Topics[*].ErrorCode", kafka: "UNKNOWN_SERVER_ERROR", millrace: anything},
			{request: kmsg.DescribeTopicPartitions, with: emptyName, field: "(Topics[*]|NextCursor)", kafka: "null|{ErrorCode:UNKNOWN_SERVER_ERROR *", millrace: anything},
			{request: kmsg.Produce, with: garbled, field: perPartition + "ErrorCode", kafka: "UNKNOWN_SERVER_ERROR", millrace: "INVALID_RECORD"},
		},
	},
	{
		what: "A request with two faults may get the other one's error.",
		why:  "The checks run in another order.",
		matches: []*match{
			{request: kmsg.Produce, field: perPartition + "ErrorCode", kafka: "UNKNOWN_TOPIC_*|UNSUPPORTED_COMPRESSION_TYPE", millrace: "INVALID_REQUIRED_ACKS"},
			{request: kmsg.Produce, field: perPartition + "ErrorCode", kafka: "TOPIC_AUTHORIZATION_FAILED", millrace: "INVALID_REQUIRED_ACKS"},
			{request: kmsg.Produce, with: wrongProducer, field: perPartition + "ErrorCode", kafka: "INVALID_PRODUCER_EPOCH", millrace: "INVALID_(PRODUCER_ID_MAPPING|REQUEST)"},
			{request: kmsg.TxnOffsetCommit, with: wrongProducer, field: perPartition + "ErrorCode", kafka: "INVALID_PRODUCER_EPOCH", millrace: "INVALID_(PRODUCER_ID_MAPPING|REQUEST)"},
			{request: kmsg.AlterUserSCRAMCredentials, field: "Results[*].ErrorCode", kafka: "RESOURCE_NOT_FOUND", millrace: "DUPLICATE_RESOURCE"},
			{request: kmsg.DescribeConfigs, field: "Resources[UNKNOWN a].ErrorCode", kafka: "INVALID_REQUEST", millrace: "CLUSTER_AUTHORIZATION_FAILED"},
			{request: kmsg.AlterConfigs, field: "Resources[UNKNOWN a].ErrorCode", kafka: "INVALID_REQUEST", millrace: "CLUSTER_AUTHORIZATION_FAILED"},
			{request: kmsg.IncrementalAlterConfigs, field: "Resources[UNKNOWN a].ErrorCode", kafka: "INVALID_REQUEST", millrace: "CLUSTER_AUTHORIZATION_FAILED"},
			{request: kmsg.AlterPartitionAssignments, field: perPartition + "ErrorCode", kafka: "INVALID_REPLICA_ASSIGNMENT", millrace: "INVALID_REPLICATION_FACTOR"},
			{request: kmsg.AlterConfigs, field: "Resources[TOPIC (*missing|no spaces)*].ErrorCode", kafka: "INVALID_(CONFIG|REQUEST)", millrace: "UNKNOWN_TOPIC_OR_PARTITION|INVALID_TOPIC_EXCEPTION"},
			{request: kmsg.IncrementalAlterConfigs, field: "Resources[TOPIC (*missing|no spaces)*].ErrorCode", kafka: "INVALID_(CONFIG|REQUEST)", millrace: "UNKNOWN_TOPIC_OR_PARTITION|INVALID_TOPIC_EXCEPTION"},
			{request: kmsg.IncrementalAlterConfigs, with: listEdit, field: "Resources[(TOPIC|GROUP_CONFIG)].ErrorCode", kafka: "INVALID_CONFIG", millrace: "INVALID_REQUEST"},
		},
	},
}

// onlyKafkaRefuses is for a step of a login. A bare token is refused by closing the connection.
func onlyKafkaRefuses(t trait) []*match {
	return []*match{
		{request: kmsg.SASLAuthenticate, with: t, field: "ErrorCode", kafka: loginFailed, millrace: accepted},
		{request: kmsg.SASLAuthenticate, with: t, field: "answer", kafka: closed, millrace: "{ErrorCode:NONE *"},
	}
}

func onlyMillraceRefuses(t trait) []*match {
	return []*match{
		{request: kmsg.SASLAuthenticate, with: t, field: "ErrorCode", kafka: accepted, millrace: loginFailed},
		{request: kmsg.SASLAuthenticate, with: t, field: "answer", kafka: "{ErrorCode:NONE *", millrace: closed},
	}
}
