package metrics

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"millrace/broker"
	"millrace/tools/lag"
)

const (
	// maxLagSeries are reported, the largest first.
	maxLagSeries = 2000
	// A measurement asks about no more groups once it has reached either of these.
	maxLagGroups  = 10_000
	maxLagCommits = 200_000
	groupsPerAsk  = 100
	// leaderPatience keeps a silent node from costing the lags of the others' partitions.
	leaderPatience = 1500 * time.Millisecond
)

// offsetsByNameUntil is the last version of OffsetFetch that names its topics.
const offsetsByNameUntil = 9

// The timestamps by which ListOffsets asks for the ends of a log.
const latest, earliest = -1, -2

// A lagReport covers the groups that one node coordinates.
type lagReport struct {
	complete bool // Nothing was left out, for a limit or an error.
	groups   int
	lags     []groupLag
}

type groupLag struct {
	group, topic string
	records      int64
}

type partition struct {
	topic string
	index int32
}

type commit struct {
	group string
	partition
	offset int64
}

// measureLag reads as a client does, since most of the partitions are on other nodes.
func measureLag(ctx context.Context, self broker.Visitor) (lagReport, error) {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), offsetsByNameUntil)
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.VisitorSeed), kgo.Dialer(self.DialAddress),
		kgo.ClientID("millrace-metrics"), kgo.MaxVersions(versions), kgo.RequestRetries(0), kgo.DisableClientMetrics())
	if err != nil {
		return lagReport{}, err
	}
	defer client.Close()
	coordinator := client.SeedBrokers()[0]
	groups, err := listGroups(ctx, coordinator)
	if err != nil {
		return lagReport{}, err
	}
	commits, all, err := fetchCommits(ctx, coordinator, groups)
	if err != nil {
		return lagReport{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	var starts, ends map[partition]int64
	var both sync.WaitGroup
	both.Go(func() { starts = listOffsets(ctx, client, commits, earliest) })
	both.Go(func() { ends = listOffsets(ctx, client, commits, latest) })
	both.Wait()
	report := sumLags(commits, starts, ends)
	report.groups, report.complete = len(groups), report.complete && all
	return report, nil
}

func listGroups(ctx context.Context, coordinator kmsg.Requestor) (groups []string, _ error) {
	resp, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, coordinator)
	if err != nil {
		return nil, err
	}
	for _, g := range resp.Groups {
		groups = append(groups, g.Group)
	}
	slices.Sort(groups)
	return groups, kerr.ErrorForCode(resp.ErrorCode)
}

// fetchCommits reports whether it got all of them.
func fetchCommits(ctx context.Context, coordinator kmsg.Requestor, groups []string) (commits []commit, all bool, _ error) {
	all = len(groups) <= maxLagGroups
	for some := range slices.Chunk(groups[:min(len(groups), maxLagGroups)], groupsPerAsk) {
		if len(commits) >= maxLagCommits {
			return commits, false, nil
		}
		req := kmsg.NewPtrOffsetFetchRequest()
		for _, group := range some {
			req.Groups = append(req.Groups, kmsg.OffsetFetchRequestGroup{Group: group, MemberEpoch: -1})
		}
		resp, err := req.RequestWith(ctx, coordinator)
		if err != nil {
			return nil, false, err
		}
		for _, g := range resp.Groups {
			commits, all = appendCommits(commits, g), all && g.ErrorCode == 0
		}
	}
	return commits, all, nil
}

func appendCommits(commits []commit, g kmsg.OffsetFetchResponseGroup) []commit {
	for _, t := range g.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 && p.Offset >= 0 {
				commits = append(commits, commit{g.Group, partition{t.Topic, p.Partition}, p.Offset})
			}
		}
	}
	return commits
}

// listOffsets leaves out the partitions whose leader does not answer.
func listOffsets(ctx context.Context, client *kgo.Client, commits []commit, timestamp int64) map[partition]int64 {
	offsets := map[partition]int64{}
	if len(commits) == 0 {
		return offsets
	}
	for _, shard := range client.RequestSharded(ctx, offsetsRequest(commits, timestamp)) {
		if shard.Err != nil {
			continue
		}
		for _, t := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode == 0 {
					offsets[partition{t.Topic, p.Partition}] = p.Offset
				}
			}
		}
	}
	return offsets
}

func offsetsRequest(commits []commit, timestamp int64) *kmsg.ListOffsetsRequest {
	asked, byTopic := map[partition]bool{}, map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for _, c := range commits {
		if !asked[c.partition] {
			asked[c.partition] = true
			byTopic[c.topic] = append(byTopic[c.topic], kmsg.ListOffsetsRequestTopicPartition{Partition: c.index, CurrentLeaderEpoch: -1, Timestamp: timestamp})
		}
	}
	req := kmsg.NewPtrListOffsetsRequest()
	for topic, partitions := range byTopic {
		req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: partitions})
	}
	return req
}

func sumLags(commits []commit, starts, ends map[partition]int64) lagReport {
	report, sums := lagReport{complete: true}, map[groupLag]int64{}
	for _, c := range commits {
		start, hasStart := starts[c.partition]
		if end, hasEnd := ends[c.partition]; hasStart && hasEnd {
			p := lag.Partition{Committed: &c.offset}
			sums[groupLag{group: c.group, topic: c.topic}] += end - p.Place(min(start, end), end) // The start may have been read later.
		} else {
			report.complete = false
		}
	}
	for key, records := range sums {
		report.lags = append(report.lags, groupLag{key.group, key.topic, records})
	}
	if len(report.lags) > maxLagSeries {
		slices.SortFunc(report.lags, func(a, b groupLag) int {
			return cmp.Or(cmp.Compare(b.records, a.records), cmp.Compare(a.group, b.group), cmp.Compare(a.topic, b.topic))
		})
		report.lags, report.complete = slices.Clone(report.lags[:maxLagSeries]), false
	}
	return report
}
