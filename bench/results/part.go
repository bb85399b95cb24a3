package results

// A Part is the scenarios that one run measures. Each part has its own file of samples
// and its own sections of the report, so either can be published without the other.
type Part string

// The parts.
const (
	LogPart     Part = ""        // "make bench": writing, reading and storing
	GroupPart   Part = "groups"  // "make bench-groups": Groups and Compaction
	ClusterPart Part = "cluster" // "make bench-cluster": three nodes

	TransactionPart Part = "transactions" // "make bench-transactions": three nodes too
	TenantPart      Part = "tenants"      // "make bench-tenants": one node, with TLS, logins, ACLs and quotas
	MirrorPart      Part = "mirror"       // "make bench-mirror": two lone nodes, and what copies between them
	StreamsPart     Part = "streams"      // "make bench-streams": one node, and what processes its streams
)

// Clustered reports whether the part runs on three nodes.
func (p Part) Clustered() bool { return p == ClusterPart || p == TransactionPart }

// Part is the one that the scenario belongs to.
func (s Scenario) Part() Part {
	switch s {
	case Groups, Compaction:
		return GroupPart
	case ClusterSmallBatches, ClusterLatency, ClusterBulk, Failover, Distance, SlowDisk:
		return ClusterPart
	case Transactions:
		return TransactionPart
	case Quota, Neighbour, TLS:
		return TenantPart
	case MirrorDrain, MirrorLag:
		return MirrorPart
	case StreamsCount, StreamsRestore:
		return StreamsPart
	}
	return LogPart
}

// File is the name under which the part's samples are published.
func (p Part) File() string {
	if p == LogPart {
		return "results.json"
	}
	return string(p) + ".json"
}
