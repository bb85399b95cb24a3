package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker"
	"millrace/coordinator/metadata"
)

func TestClusterDescribesAStoppedNodeAndGivesItsPlaceBack(t *testing.T) {
	c := startCluster(t)
	c.create("alone", 3)
	c.create("pair", 3, 2)
	a := c.dial(1)
	cfg := c.stop(3)
	c.awaitPartition("pair", "a new leader", func(p *metadata.Partition) bool { return p.Leader == 2 })

	got := askAdmin[*kmsg.MetadataResponse](a, 13, metadataFor("alone", "pair"))
	alone, pair := got.Topics[0].Partitions[0], got.Topics[1].Partitions[0]
	if len(got.Brokers) != 2 || got.ControllerID != 1 && got.ControllerID != 2 || alone.Leader != -1 {
		t.Errorf("got %+v", got)
	}
	a.wantCode("no leader", alone.ErrorCode, kerr.LeaderNotAvailable)
	a.wantNodes("offline", pair.OfflineReplicas, 3)
	oldest := askAdmin[*kmsg.MetadataResponse](a, 0, metadataFor("pair")).Topics[0].Partitions[0]
	a.wantCode("version 0", oldest.ErrorCode, kerr.ReplicaNotAvailable)
	a.wantNodes("replicas in version 0", oldest.Replicas, 2)
	for fenced, want := range map[bool]int{false: 2, true: 3} {
		brokers := askAdmin[*kmsg.DescribeClusterResponse](a, 2, &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeFencedBrokers: fenced}).Brokers
		if len(brokers) != want || brokers[want-1].IsFenced != fenced {
			t.Errorf("with fenced ones %v: %+v", fenced, brokers)
		}
	}

	page := askAdmin[*kmsg.DescribeTopicPartitionsResponse](a, 0, &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 1})
	if len(page.Topics) != 1 || page.NextCursor == nil || page.NextCursor.Topic != "pair" {
		t.Fatalf("the first page is %+v", page)
	}
	a.wantNodes("eligible", page.Topics[0].Partitions[0].EligibleLeaderReplicas, 3)
	_, refused := c.dial(2).produce("pair", -1)
	a.wantCode("below the minimum", refused.ErrorCode, kerr.NotEnoughReplicas)
	a.wantCode("an election without it", a.electPreferred("pair"), kerr.PreferredLeaderNotAvailable)
	if code := askAdmin[*kmsg.UnregisterBrokerResponse](a, 0, &kmsg.UnregisterBrokerRequest{BrokerID: 3}).ErrorCode; code == 0 {
		t.Fatal("a broker with replicas was removed")
	}

	a.wantCode("a directory for what it lacks", a.moveToDir("pair", a.logDirs()[0].Dir), kerr.ReplicaNotAvailable)
	a.wantCode("a move that must wait", a.reassign("alone", 1), nil)
	moving := askAdmin[*kmsg.ListPartitionReassignmentsResponse](a, 0, &kmsg.ListPartitionReassignmentsRequest{}).Topics
	if len(moving) != 1 || fmt.Sprint(moving[0].Partitions[0].AddingReplicas, moving[0].Partitions[0].RemovingReplicas) != "[1] [3]" {
		t.Errorf("moving: %+v", moving)
	}
	a.wantCode("cancel", a.reassign("alone"), nil)
	a.wantCode("cancel again", a.reassign("alone"), kerr.NoReassignmentInProgress)

	c.start(cfg)
	c.awaitInSync("pair")
	all := askAdmin[*kmsg.ElectLeadersResponse](a, 2, &kmsg.ElectLeadersRequest{}).Topics
	if len(all) != 2 || len(all[0].Partitions) != 0 || len(all[1].Partitions) != 1 || a.lookUp("pair").Partitions[0].Leader != 3 {
		t.Errorf("electing everywhere: %+v", all)
	}
	a.wantCode("a second election", a.electPreferred("pair"), kerr.ElectionNotNeeded)
}

func (a *adminConn) electPreferred(topic string) int16 {
	req := &kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{0}}}}
	return askAdmin[*kmsg.ElectLeadersResponse](a, 2, req).Topics[0].Partitions[0].ErrorCode
}

func TestClusterFinalizesOnlyAFormatThatEveryNodeHas(t *testing.T) {
	newer := metadata.Formats{Min: 1, Max: 3}
	c := startCluster(t, func(cfg *broker.Config) {
		if cfg.NodeID == 2 {
			cfg.Formats = newer
		}
	})
	a := c.dial(2)
	nodes := a.describeQuorum().Nodes
	if len(nodes) != 3 || c.members[nodes[0].NodeID].PeerAddr().Port() != nodes[0].Listeners[0].Port {
		t.Errorf("the members are %+v", nodes)
	}
	a.wantFormat("before any upgrade", 3, 2)
	a.wantCode("too early", a.finalize(3, false), kerr.InvalidUpdateVersion)

	for _, id := range []int32{1, 3} {
		cfg := c.stop(id)
		cfg.Formats = newer
		c.start(cfg)
	}
	a.wantCode("a dry run", a.finalize(3, true), nil)
	a.wantFormat("after a dry run", 3, 2)
	a.wantCode("finalize", a.finalize(3, false), nil)
	a.wantCode("going back", a.finalize(2, false), kerr.InvalidUpdateVersion)
	a.wantFormat("at the end", 3, 3)
}

func (a *adminConn) finalize(version int16, dryRun bool) int16 {
	update := kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: "millrace.format", MaxVersionLevel: version, UpgradeType: 1}
	req := &kmsg.UpdateFeaturesRequest{FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{update}, ValidateOnly: dryRun}
	return askAdmin[*kmsg.UpdateFeaturesResponse](a, 2, req).ErrorCode
}

func (a *adminConn) wantFormat(when string, offered, active int16) {
	a.Helper()
	resp := askAdmin[*kmsg.ApiVersionsResponse](a, 4, &kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1"})
	if resp.SupportedFeatures[0].MaxVersion != offered || resp.FinalizedFeatures[0].MaxVersionLevel != active {
		a.Errorf("%s: offered %+v, active %+v", when, resp.SupportedFeatures, resp.FinalizedFeatures)
	}
}

func TestAReplicaMayBeAskedIntoAnyOfTheNodesDirectories(t *testing.T) {
	cfg := nodeConfig(t, nil)
	cfg.DataDirs = append(cfg.DataDirs, t.TempDir())
	addr, _ := runNode(t, newSystem(t), cfg)
	a := dialAdmin(t, addr)
	a.create("t", 1)
	a.mustProduce("t")
	dirs := a.logDirs()
	if len(dirs[0].Topics) == 0 {
		dirs[0], dirs[1] = dirs[1], dirs[0]
	}
	if len(dirs[1].Topics) != 0 || dirs[0].Topics[0].Partitions[0].Size == 0 || dirs[0].UsableBytes <= 0 {
		t.Errorf("got %+v", dirs)
	}
	for path, want := range map[string]*kerr.Error{dirs[0].Dir: nil, dirs[1].Dir + "/": nil, "/elsewhere": kerr.LogDirNotFound} {
		a.wantCode(path, a.moveToDir("t", path), want)
	}
}

func (a *adminConn) moveToDir(topic, path string) int16 {
	return askAdmin[*kmsg.AlterReplicaLogDirsResponse](a, 2, &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
		Dir: path, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: topic, Partitions: []int32{0}}},
	}}}).Topics[0].Partitions[0].ErrorCode
}
