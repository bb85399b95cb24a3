package metrics

import "millrace/broker/stats"

// A section is one table of docs/metrics.md.
type section struct {
	title    string
	needs    need
	families []family
}

// A need is what a section is left out without.
type need uint8

const (
	aServingNode need = iota
	aVisitor
	nothing
)

var catalogue = []section{
	{"Node", nothing, []family{
		{gauge, "build_info", "Always 1.", []string{"node", "version", "go", "io"}, (*scrape).buildInfo},
		single(gauge, "ready", "1 while clients can produce, as /readyz says.", func(s *scrape) float64 { return oneIf(s.Ready) }),
		{gauge, "certificate_expiry_timestamp_seconds", "When the node's certificate for clients or for peers expires.", []string{"use"}, (*scrape).certificates},
	}},
	{"Traffic", aServingNode, []family{
		single(counter, "records_in_total", "Records that producers have appended here.", func(s *scrape) uint64 { return s.Traffic.RecordsIn }),
		single(counter, "bytes_in_total", "Bytes of those records' batches, as stored.", func(s *scrape) uint64 { return s.Traffic.BytesIn }),
		single(counter, "records_out_total", "Records sent to consumers, counted by their offsets.", func(s *scrape) uint64 { return s.Traffic.RecordsOut }),
		single(counter, "bytes_out_total", "Bytes of batches sent to consumers.", func(s *scrape) uint64 { return s.Traffic.BytesOut }),
		{counter, "requests_total", "Requests of clients.", []string{"api"}, (*scrape).requests},
		{counter, "request_errors_total", "Answers that carried an error, by their first.", []string{"api", "error"}, (*scrape).failures},
	}},
	{"Topics and groups", aVisitor, []family{
		byTopic("topic_records_in_total", "A topic's part of millrace_records_in_total.", func(t stats.Traffic) uint64 { return t.RecordsIn }),
		byTopic("topic_bytes_in_total", "A topic's part of millrace_bytes_in_total.", func(t stats.Traffic) uint64 { return t.BytesIn }),
		byTopic("topic_records_out_total", "A topic's part of millrace_records_out_total.", func(t stats.Traffic) uint64 { return t.RecordsOut }),
		byTopic("topic_bytes_out_total", "A topic's part of millrace_bytes_out_total.", func(t stats.Traffic) uint64 { return t.BytesOut }),
		single(gauge, "topics_folded", "Topics that are counted under (other).", func(s *scrape) int { return s.topics.folded }),
		single(gauge, "groups", "Groups that this node coordinates.", func(s *scrape) int { return s.lags.groups }),
		{gauge, "group_lag_records", "Offsets between a group's commits and the ends of a topic's partitions.", []string{"group", "topic"}, (*scrape).groupLags},
		single(gauge, "group_lag_complete", "0 if some lag is left out, for a limit or because a node did not answer.", func(s *scrape) float64 { return oneIf(s.lags.complete) }),
	}},
	{"Latency", aServingNode, []family{
		{histogram, "produce_duration_seconds", "Time from a Produce's arrival until its answer is sent.", nil, func(s *scrape, out series) { out.putLatency(&s.Produce.Total) }},
		{histogram, "produce_stage_duration_seconds", "That time by stage: queue, sync, replication and send.", []string{"stage"}, (*scrape).produceStages},
		eachDir(histogram, "sync_duration_seconds", "Time of each journal commit, and of each sync of a segment that bypassed the journal.",
			func(d *stats.Dir, out series, path string) { out.putLatency(&d.Commits.Syncs, path) }),
		eachDir(histogram, "commit_batches", "Batches in each group commit.",
			func(d *stats.Dir, out series, path string) { out.putHistogram(&d.Commits.Batches, 1, 1<<14, 1, path) }),
		eachDir(histogram, "commit_size_bytes", "Size of each group commit.",
			func(d *stats.Dir, out series, path string) { out.putHistogram(&d.Commits.Bytes, 1<<12, 1<<24, 1, path) }),
		byDir(counter, "journal_bypassed_bytes_total", "Bytes that went straight to their segments.", func(d *stats.Dir) uint64 { return d.Commits.BypassedBytes }),
		eachLoop(histogram, "loop_turn_duration_seconds", "Time of each turn of an event loop, which is how long it kept new events waiting.",
			func(l *stats.Loop, out series) { out.putLatency(&l.Turns, l.Name) }),
		eachLoop(gauge, "loop_lag_seconds", "How long a loop took to answer this scrape, or has taken so far.",
			func(l *stats.Loop, out series) { out.put(l.Lag.Seconds(), l.Name) }),
		eachLoop(gauge, "loop_stuck", "1 if a loop has not answered within a second. Its counters are then as it last gave them.",
			func(l *stats.Loop, out series) { out.put(oneIf(l.Stuck), l.Name) }),
	}},
	{"Replication", aServingNode, []family{
		single(gauge, "partitions_led", "Partitions that this node leads.", func(s *scrape) int { return s.Cluster.Led }),
		single(gauge, "partitions_under_replicated", "Those of them with a replica out of sync.", func(s *scrape) int { return s.Cluster.UnderReplicated }),
		single(gauge, "partitions_under_min_isr", "Those of them that commit nothing, for lack of min.insync.replicas.", func(s *scrape) int { return s.Cluster.UnderMinISR }),
		single(gauge, "partitions_reassigning", "Those of them that are moving between nodes.", func(s *scrape) int { return s.Cluster.Reassigning }),
		single(counter, "isr_shrinks_total", "Replicas that have fallen out of sync in partitions that this node leads.", func(s *scrape) uint64 { return s.ISRShrinks }),
		single(counter, "isr_expansions_total", "Replicas that have come into sync in them.", func(s *scrape) uint64 { return s.ISRExpansions }),
		single(gauge, "replicas_lost", "Replicas of this node whose log is missing or damaged.", func(s *scrape) int { return s.Cluster.Lost }),
	}},
	{"Cluster", aServingNode, []family{
		single(gauge, "cluster_nodes", "Nodes that are registered.", func(s *scrape) int { return s.Cluster.Nodes }),
		single(gauge, "cluster_nodes_fenced", "Those of them that have stopped or gone silent.", func(s *scrape) int { return s.Cluster.FencedNodes }),
		single(gauge, "cluster_topics", "Topics, with the internal ones.", func(s *scrape) int { return s.Cluster.Topics }),
		single(gauge, "cluster_partitions", "Partitions of those topics.", func(s *scrape) int { return s.Cluster.Partitions }),
		single(gauge, "cluster_partitions_offline", "Partitions without a leader.", func(s *scrape) int { return s.Cluster.Offline }),
		single(gauge, "controller_known", "1 while this node is in touch with a controller.", func(s *scrape) float64 { return oneIf(s.Quorum.Leader >= 0) }),
		single(gauge, "controller_active", "1 on the controller.", func(s *scrape) float64 { return oneIf(s.Quorum.Leader == s.Node) }),
		ifLeading("quorum_voters", "Voters of the metadata log. Only the controller reports this and the rest.", func(q *stats.Quorum) int { return q.Voters }),
		ifLeading("quorum_voters_in_touch", "Voters that were heard in the last five seconds.", func(q *stats.Quorum) int { return q.VotersHeard }),
		ifLeading("quorum_term", "The Raft term, which rises with each election.", func(q *stats.Quorum) uint64 { return q.Term }),
		ifLeading("quorum_commit_index", "The last committed entry of the metadata log.", func(q *stats.Quorum) uint64 { return q.Commit }),
	}},
	{"Disks", aServingNode, []family{
		byDir(gauge, "disk_size_bytes", "Size of a data directory's filesystem, or 0 if that does not say.", func(d *stats.Dir) int64 { return d.Size }),
		byDir(gauge, "disk_free_bytes", "Space that is left there.", func(d *stats.Dir) int64 { return d.Free }),
		byDir(gauge, "disk_log_bytes", "Bytes of records in the directory.", func(d *stats.Dir) int64 { return d.LogBytes }),
		byDir(gauge, "disk_replicas", "Logs in the directory.", func(d *stats.Dir) int { return d.Replicas }),
		byDir(gauge, "disk_full", "1 while writes are refused for lack of space.", func(d *stats.Dir) float64 { return oneIf(d.Full) }),
		byDir(gauge, "disk_failed", "1 once the directory is offline.", func(d *stats.Dir) float64 { return oneIf(d.Failed) }),
		single(gauge, "replicas_moving", "Replicas that are moving between this node's directories.", func(s *scrape) int { return s.Moves }),
		single(gauge, "replica_moves_remaining_bytes", "Bytes that those moves have yet to copy.", func(s *scrape) int64 { return s.BytesToMove }),
		byDir(counter, "scrub_verified_bytes_total", "Bytes that the scrubber has read and checked.", func(d *stats.Dir) int64 { return d.Scrub.Bytes }),
		byDir(counter, "scrub_passes_total", "Times that it has reached the end of a log.", func(d *stats.Dir) int64 { return d.Scrub.Passes }),
		byDir(counter, "scrub_damage_found_total", "Times that it has found damage.", func(d *stats.Dir) int64 { return d.Scrub.Found }),
		byDir(counter, "scrub_indexes_rebuilt_total", "Index files that it has made anew.", func(d *stats.Dir) int64 { return d.Scrub.Rebuilt }),
		byDir(gauge, "scrub_damaged_logs", "Logs with damage that is not repaired.", func(d *stats.Dir) int { return d.Scrub.Blemished }),
		eachDir(gauge, "scrub_oldest_timestamp_seconds", "All data in the directory has been written or checked since then.", func(d *stats.Dir, out series, path string) {
			if !d.Scrub.Oldest.IsZero() {
				out.put(float64(d.Scrub.Oldest.Unix()), path)
			}
		}),
	}},
	{"Clients and memory", aServingNode, []family{
		single(gauge, "connections", "Open connections of clients.", func(s *scrape) int { return s.Connections }),
		single(gauge, "connections_limit", "The most that there may be, by max.connections and the limit on open files.", func(s *scrape) int { return s.ConnectionLimit }),
		single(counter, "connections_opened_total", "Connections that were accepted.", func(s *scrape) uint64 { return s.ConnectionsOpened }),
		single(counter, "connections_refused_total", "Connections that were turned away or closed for a cause, which the log names.", func(s *scrape) uint64 { return s.ConnectionsRefused }),
		single(counter, "login_failures_total", "Logins that failed.", func(s *scrape) uint64 { return s.LoginsFailed }),
		single(counter, "acl_denials_total", "Operations that the rules denied.", func(s *scrape) uint64 { return s.Denials }),
		byQuota("throttled_requests_total", "Requests that waited for a quota.", func(t stats.Throttling) float64 { return float64(t.Requests) }),
		byQuota("throttled_seconds_total", "Time that they waited.", func(t stats.Throttling) float64 { return t.Waited.Seconds() }),
		single(gauge, "request_memory_bytes", "Memory held by requests and answers in flight.", func(s *scrape) int { return s.MemoryUsed }),
		single(gauge, "request_memory_limit_bytes", "Their share of --memory.", func(s *scrape) int { return s.MemoryLimit }),
		single(gauge, "connections_awaiting_memory", "Connections that are not being read, for lack of it.", func(s *scrape) int { return s.Starved }),
	}},
}
