package differential

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// playDecisions compares, under many sets of rules, all that a user may do with each resource.
func playDecisions(s *sequence) {
	s.createGuardedTopics()
	groups := []string{s.prefix + "g", s.prefix + "h", s.prefix + "missing"}
	for _, name := range []string{"g", "h"} {
		newGroup(s, name, 0, 0).commitAs(outsider)
	}
	s.underRules(12, func() {
		s.ask(&kmsg.MetadataRequest{Version: pick[int16](s, 8, 9, 10), IncludeClusterAuthorizedOperations: true, IncludeTopicAuthorizedOperations: true})
		s.ask(&kmsg.DescribeClusterRequest{IncludeClusterAuthorizedOperations: true})
		s.ask(&kmsg.DescribeGroupsRequest{Version: pick[int16](s, 3, 5, 6), Groups: groups, IncludeAuthorizedOperations: true})
		s.askForList(&kmsg.ListGroupsRequest{Version: s.version(kmsg.ListGroups)})
		s.ask(&kmsg.InitProducerIDRequest{}) // It takes the right to write to some topic.
	})
}

func (s *sequence) createGuardedTopics() {
	s.create(newTopic("a", 5, oneSegment), newTopic("ab", 1, oneSegment), newTopic("b", 2, oneSegment), newTopic("c", 1, oneSegment))
}

// playDeniedAdmin has a user look after the cluster.
func playDeniedAdmin(s *sequence) {
	made := 0
	autoCreate := func() { made++; s.autoCreate(fmt.Sprint(pick(s, "a", "c"), made)) }
	s.underRules(4, func() {
		s.createGuardedTopics()
		s.each(s.apiVersions, s.describeCluster, s.findCoordinator, s.initProducerID, s.metadata, s.metadata, autoCreate,
			s.electLeaders, s.reassign, s.listReassignments, s.describeQuorum, s.describeLogDirs, s.alterReplicaLogDirs, s.describeTopicPartitions,
			s.unregisterBroker, s.updateFeatures, s.describeConfigs, s.describeConfigs, s.listConfigResources, s.changeSettings,
			s.createTopics, s.createPartitions, s.deleteTopics, s.describeACLs, s.describeCredentials, s.alterCredentials, s.describeQuotas, s.alterQuotas)
		s.each(s.createACLs, s.deleteACLs) // They may change the user's rights.
	})
}

// changeSettings sends only good values, over which the brokers cannot part.
func (s *sequence) changeSettings() {
	good := map[kmsg.ConfigResourceType]kmsg.AlterConfigsRequestResourceConfig{
		kmsg.ConfigResourceTypeTopic:       {Name: "retention.ms", Value: new("5000")},
		kmsg.ConfigResourceTypeBroker:      {Name: "message.max.bytes", Value: new("5000")},
		kmsg.ConfigResourceTypeGroupConfig: {Name: "consumer.session.timeout.ms", Value: new("45000")},
	}
	whole := &kmsg.AlterConfigsRequest{Version: s.version(kmsg.AlterConfigs), ValidateOnly: s.oneIn(3)}
	edits := &kmsg.IncrementalAlterConfigsRequest{Version: s.version(kmsg.IncrementalAlterConfigs), ValidateOnly: s.oneIn(3)}
	for _, r := range s.someResources() {
		c := good[r.kind]
		configs := []kmsg.AlterConfigsRequestResourceConfig{c}
		if r.kind == kmsg.ConfigResourceTypeBroker && r.name == "" {
			configs = append(configs, kmsg.AlterConfigsRequestResourceConfig{Name: minInSync, Value: new("1")})
		}
		whole.Resources = append(whole.Resources, kmsg.AlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name, Configs: configs})
		edits.Resources = append(edits.Resources, kmsg.IncrementalAlterConfigsRequestResource{
			ResourceType: r.kind, ResourceName: r.name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: c.Name, Value: c.Value}},
		})
	}
	s.ask(edits)
	s.ask(whole)
}

// playDeniedRecords has a user write and read, also through a fetch session that outlives its rights.
func playDeniedRecords(s *sequence) {
	s.createGuardedTopics()
	l := &logs{s, map[partition]int64{}}
	f := &fetchSession{logs: l}
	s.underRules(5, func() {
		s.each(f.append, f.append, f.append, f.fetch, f.fetch, f.fetch, f.fetch, l.listOffsets, l.offsetForLeaderEpoch, l.deleteRecords)
		if s.oneIn(3) { // Either may end the session, which in Millrace is the connection's.
			s.each(l.produce, l.fetch, l.fetch)
			f.id = 0
		}
	})
}

// playDeniedGroups has a user be the members of a group of each protocol, and their operator.
func playDeniedGroups(s *sequence) {
	s.createGuardedTopics()
	s.subscribeByPattern()
	g, h := newGroup(s, "g", 1, 0), newGroup(s, "h", 0, 1)
	c, m := g.classics[0], h.consumers[0]
	s.underRules(5, func() {
		operator := pick(s, g, h)
		for _, step := range shuffled(s, c.rejoin, c.proceed, c.proceed, c.sync, c.heartbeat, c.leave, c.commit,
			m.proceedInSight, m.proceedInSight, m.resubscribeInSight, m.commit, m.fetch, h.describeConsumers, g.describe,
			operator.list, operator.deleteOffsets, operator.delete, func() { operator.fetchAs(outsider) }) {
			step()
			g.observe()
			h.observe()
		}
	})
	m.loseSight()
}

// blind reports whether the user may not describe a topic that the member subscribes to or holds.
func (c *consumer) blind() bool {
	req := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{}}
	for _, m := range c.asConsumer.Members {
		for _, name := range m.SubscribedTopics {
			req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
		}
		for _, t := range m.Assignment.TopicPartitions {
			req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &t.Topic})
		}
	}
	c.ask(req)
	return c.lastAnswer().denies()
}

// proceedInSight has a blind member name its topics, since the brokers would part over a plain heartbeat.
func (c *consumer) proceedInSight() {
	if c.blind() {
		c.noting(lostSight, c.resubscribe)
	} else {
		c.proceed()
	}
}

func (c *consumer) resubscribeInSight() { c.notingIf(c.blind(), lostSight, c.resubscribe) }

// loseSight takes from a member the right to its topic. The brokers part over it, so it comes last.
func (c *consumer) loseSight() {
	c.playRound(allRights, func() {
		c.leave()
		c.observe()
		c.calm()
	})
	c.withRules([]rule{grant("alice", kmsg.ACLOperationRead, onGroup)}, func() {
		req := c.heartbeat()
		req.SubscribedTopicNames = nil
		c.note(lostSight)
		c.send(req)
	})
}

// subscribeByPattern has the pattern match topics that the member may not see.
func (s *sequence) subscribeByPattern() {
	rules := []rule{grant("alice", kmsg.ACLOperationRead, onGroup)}
	for _, name := range subset(s, s.topicNames()...) {
		r := grant("alice", pick(s, kmsg.ACLOperationRead, kmsg.ACLOperationDescribe), onTopic)
		r.ResourceName = name
		rules = append(rules, r)
	}
	s.withRules(rules, func() {
		defer s.become(nil)
		s.become(&user{"alice", firstHost})
		req, fleets := s.newJoin("m"), [2]*fleet{{side: s.kafka}, {side: s.millrace}}
		req.Version, req.Group, req.SubscribedTopicRegex = 1, s.prefix+"pattern", new(s.prefix+".*")
		fleets[0].add(req)
		fleets[1].add(req)
		s.settle(fleets)
		for _, f := range fleets { // When a pattern is resolved again under later rules goes by Kafka's clock.
			f.remove(0)
		}
		s.kafka.guest.close() // The next user may come from another host.
		s.millrace.guest.close()
	})
}

// playDeniedTransactions has a user be a producer of each protocol version, and their operator.
func playDeniedTransactions(s *sequence) {
	s.createGuardedTopics()
	x := newTransactions(&logs{s, map[partition]int64{}}, newGroup(s, "g", 0, 0))
	s.underRules(5, func() {
		for _, p := range x.producers {
			p.exact = true
			for _, step := range shuffled(s, p.restart, p.addPartitions, p.produce, p.writeRecords, p.addOffsets, p.commitOffsets, pick(s, p.commit, p.abort)) {
				step()
				p.observe()
			}
		}
		s.each(x.describe, x.list, x.describeProducers, x.fetchOffsets, x.abortStranger)
		s.askForList(&kmsg.ListTransactionsRequest{Version: s.version(kmsg.ListTransactions), DurationFilterMillis: -1})
	})
	s.become(nil)
	x.readEverything()
}

func (x *transactions) abortStranger() {
	t := x.anyTopic()
	x.ask(&kmsg.WriteTxnMarkersRequest{Version: x.version(kmsg.WriteTxnMarkers), Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: strangeProducer, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: t.name, Partitions: []int32{x.anyPartition(t)}}},
	}}})
}
