package wire

import "github.com/twmb/franz-go/pkg/kmsg"

// The versions of Fetch that this package speaks.
const (
	MinFetchVersion = 4
	MaxFetchVersion = 18
)

// A Fetch is a request for records.
type Fetch struct {
	ReplicaID                         int32 // negative for a consumer
	MaxWaitMillis, MinBytes, MaxBytes int32
	SessionID, SessionEpoch           int32 // 0 and -1, no session, before version 7
	IsolationLevel                    int8
	Partitions                        []FetchPartition // in the request's order
	Forgotten                         []Forgotten
	Rack                              []byte
}

// A FetchPartition is one partition's part of a Fetch.
type FetchPartition struct {
	Topic                                Topic
	Index                                int32
	CurrentLeaderEpoch, LastFetchedEpoch int32 // -1 in versions that lack them
	MaxBytes                             int32
	Offset                               int64
}

// Forgotten names a partition that leaves a fetch session.
type Forgotten struct {
	Topic Topic
	Index int32
}

// Decode replaces f with the request in body, reusing f's slices.
func (f *Fetch) Decode(version int16, body []byte, maxElements int) error {
	*f = Fetch{ReplicaID: -1, SessionEpoch: -1, Partitions: f.Partitions[:0], Forgotten: f.Forgotten[:0]}
	if version < MinFetchVersion || version > MaxFetchVersion {
		return ErrVersion
	}
	r := reader{rest: body, flexible: flexible(kmsg.Fetch, version), elements: maxElements}
	if version <= 14 {
		f.ReplicaID = r.int32()
	}
	f.MaxWaitMillis, f.MinBytes, f.MaxBytes, f.IsolationLevel = r.int32(), r.int32(), r.int32(), r.int8()
	if version >= 7 {
		f.SessionID, f.SessionEpoch = r.int32(), r.int32()
	}
	f.readPartitions(&r, version)
	if version >= 7 {
		f.readForgotten(&r, version)
	}
	if version >= 11 {
		f.Rack = r.string()
	}
	f.readTags(&r, version)
	return r.err
}

func (f *Fetch) readPartitions(r *reader, version int16) {
	for topics := r.array(); topics > 0 && r.err == nil; topics-- {
		topic := r.topic(version)
		for n := r.array(); n > 0 && r.err == nil; n-- {
			f.Partitions = append(f.Partitions, readFetchPartition(r, version, topic))
		}
		r.skipTags()
	}
}

func readFetchPartition(r *reader, version int16, topic Topic) FetchPartition {
	p := FetchPartition{Topic: topic, Index: r.int32(), CurrentLeaderEpoch: -1, LastFetchedEpoch: -1}
	if version >= 9 {
		p.CurrentLeaderEpoch = r.int32()
	}
	p.Offset = r.int64()
	if version >= 12 {
		p.LastFetchedEpoch = r.int32()
	}
	if version >= 5 {
		r.take(8) // a follower's log start offset
	}
	p.MaxBytes = r.int32()
	r.skipTags()
	return p
}

func (f *Fetch) readForgotten(r *reader, version int16) {
	for topics := r.array(); topics > 0 && r.err == nil; topics-- {
		topic := r.topic(version)
		for n := r.array(); n > 0 && r.err == nil; n-- {
			f.Forgotten = append(f.Forgotten, Forgotten{topic, r.int32()})
		}
		r.skipTags()
	}
}

// readTags finds the replica id, which became a tagged field in version 15 (KIP-903).
func (f *Fetch) readTags(r *reader, version int16) {
	const replicaStateTag = 1
	for n := r.tagCount(); n > 0 && r.err == nil; n-- {
		if tag, value := r.tag(); tag == replicaStateTag && version >= 15 {
			state := reader{rest: value}
			if f.ReplicaID = state.int32(); state.err != nil {
				r.fail(state.err)
			}
		}
	}
}
