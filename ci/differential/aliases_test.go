package differential

import (
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type topicID = [16]byte

// Aliases that are the same in every sequence.
const (
	ownCluster = "this-cluster"
	ownDir     = "/this/directory"
	ownPort    = 9092
	saslPort   = 9093
	// The producer ids that a broker hands out get the aliases after producerAliases, and none gets as far as strangeProducer.
	producerAliases       = 5000
	strangeProducer int64 = 1 << 40
)

var (
	// strangeTopic is an id that neither broker gave out.
	strangeTopic = topicID([]byte("no-such-topic-id"))
	// unlistedTopic stands for an id that a broker made up for no topic.
	unlistedTopic = topicID([]byte("an-unlisted-id.."))

	// madeUpMember matches a classic member's id, whose first part is the client's or
	// the instance's, and the id that version 0 of ConsumerGroupHeartbeat hands out.
	madeUpMember = regexp.MustCompile(`^(?:(.*)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[\w-]{22})$`)
)

// A dictionary pairs the ids that a broker made up with their aliases.
type dictionary[T comparable] struct{ ids, aliases map[T]T }

func (d *dictionary[T]) add(id, alias T) {
	if d.ids == nil {
		d.ids, d.aliases = map[T]T{}, map[T]T{}
	}
	if _, known := d.aliases[id]; !known {
		d.ids[alias], d.aliases[id] = id, alias
	}
}

func (d *dictionary[T]) next() int { return len(d.ids) + 1 }

func translate[T comparable](v *T, by map[T]T) {
	if other, ok := by[*v]; ok {
		*v = other
	}
}

// aliases names one broker's ids in the order of their first appearance. Two brokers
// thus agree on an alias only if they hand out, repeat and replace ids alike.
type aliases struct {
	broker    *broker
	topics    dictionary[topicID]
	members   dictionary[string]
	sessions  dictionary[int32]
	producers dictionary[int64]
}

// learnTopics names the ids of new topics, and returns the topics whose names have the prefix.
func (a *aliases) learnTopics(prefix string) map[string]topic {
	listed := a.broker.metadata().Topics
	slices.SortFunc(listed, func(x, y kmsg.MetadataResponseTopic) int { return strings.Compare(*x.Topic, *y.Topic) })
	own := map[string]topic{}
	for _, t := range listed {
		if !foreign(*t.Topic, prefix) {
			a.topics.add(t.TopicID, topicID(fmt.Appendf(nil, "topic-id-%07d", a.topics.next())))
		}
		if strings.HasPrefix(*t.Topic, prefix) {
			own[*t.Topic] = topic{*t.Topic, a.topics.aliases[t.TopicID], int32(len(t.Partitions))}
		}
	}
	return own
}

// resolve returns a copy of req with the broker's own ids.
func (a *aliases) resolve(req kmsg.Request) kmsg.Request {
	req = onTheWire(req)
	eachField(reflect.ValueOf(req), func(name string, v reflect.Value) {
		switch name {
		case "TopicID":
			translate(pointer[topicID](v), a.topics.ids)
		case "MemberID":
			translate(pointer[string](v), a.members.ids)
		case "SessionID":
			translate(pointer[int32](v), a.sessions.ids)
		case "ClusterID":
			translate(pointer[string](v), map[string]string{ownCluster: a.broker.clusterID})
		case "ProducerID":
			translate(pointer[int64](v), a.producers.ids)
		case "ProducerIDFilters":
			for i := range v.Len() {
				translate(pointer[int64](v.Index(i)), a.producers.ids)
			}
		case "Records":
			translateProducers(v.Bytes(), a.producers.ids)
		case "Dir":
			translate(pointer[string](v), map[string]string{ownDir: a.broker.dataDir})
		}
	})
	return req
}

// disguise replaces the broker's own ids in resp.
func (a *aliases) disguise(resp kmsg.Response) {
	switch resp := resp.(type) {
	case *kmsg.DescribeLogDirsResponse:
		disguiseDirs(resp)
	case *kmsg.DescribeQuorumResponse:
		disguiseQuorum(resp)
	case *kmsg.InitProducerIDResponse:
		a.learnProducer(resp.ProducerID)
	case *kmsg.EndTxnResponse:
		a.learnProducer(resp.ProducerID)
	}
	eachField(reflect.ValueOf(resp), func(name string, v reflect.Value) {
		switch name {
		case "TopicID":
			a.disguiseTopic(pointer[topicID](v))
		case "MemberID", "LeaderID":
			if v.Kind() == reflect.String {
				a.disguiseMember(pointer[string](v))
			}
		case "SessionID":
			if id := pointer[int32](v); *id != 0 {
				a.sessions.add(*id, int32(a.sessions.next()))
				translate(id, a.sessions.aliases)
			}
		case "ClusterID":
			translate(pointer[string](v), map[string]string{a.broker.clusterID: ownCluster})
		case "Port":
			if v.CanInt() { // Otherwise it is the port of a quorum's listener.
				translate(pointer[int32](v), map[int32]int32{int32(a.broker.addr.Port): ownPort, int32(a.broker.saslAddr.Port): saslPort})
			}
		case "ProducerID":
			translate(pointer[int64](v), a.producers.aliases)
		case "RecordBatches":
			translateProducers(v.Bytes(), a.producers.aliases)
		case "Partitions":
			if fetched, ok := v.Interface().([]kmsg.FetchResponseTopicPartition); ok {
				for i := range fetched {
					pruneAborted(&fetched[i])
				}
			}
		}
	})
}

func (a *aliases) learnProducer(id int64) {
	if id >= 0 {
		a.producers.add(id, int64(producerAliases+a.producers.next()))
	}
}

// disguiseDirs keeps of a directory's path and space only whether they are valid. The
// coordinators' logs hold each broker's own records.
func disguiseDirs(resp *kmsg.DescribeLogDirsResponse) {
	for i := range resp.Dirs {
		d := &resp.Dirs[i]
		d.Dir, d.TotalBytes, d.UsableBytes = fmt.Sprint(filepath.IsAbs(d.Dir)), min(d.TotalBytes, 1), min(d.UsableBytes, 1)
		d.Topics = slices.DeleteFunc(d.Topics, func(t kmsg.DescribeLogDirsResponseDirTopic) bool {
			return t.Topic == offsetsTopic || t.Topic == transactionsTopic
		})
	}
}

// disguiseQuorum does the same for the terms, offsets and ids of the metadata log.
func disguiseQuorum(resp *kmsg.DescribeQuorumResponse) {
	eachField(reflect.ValueOf(resp), func(name string, v reflect.Value) {
		if name == "LeaderEpoch" || name == "HighWatermark" || name == "LogEndOffset" {
			v.SetInt(min(v.Int(), 1))
		} else if name == "ReplicaDirectoryID" && !v.IsZero() {
			*pointer[topicID](v) = topicID([]byte("a-directory's-id"))
		}
	})
}

func (a *aliases) disguiseTopic(id *topicID) {
	if alias, ok := a.topics.aliases[*id]; ok {
		*id = alias
	} else if *id != (topicID{}) && *id != strangeTopic {
		*id = unlistedTopic
	}
}

func (a *aliases) disguiseMember(id *string) {
	if match := madeUpMember.FindStringSubmatch(*id); match != nil {
		a.members.add(*id, fmt.Sprintf("%s#%d", match[1], a.members.next()))
		translate(id, a.members.aliases)
	}
}

func pointer[T any](v reflect.Value) *T { return v.Addr().Interface().(*T) }

// eachField visits the fields of every struct within v, except those that are null.
func eachField(v reflect.Value, visit func(name string, v reflect.Value)) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Struct:
		for f, value := range v.Fields() {
			if value = reflect.Indirect(value); f.IsExported() && value.IsValid() {
				visit(f.Name, value)
				eachField(value, visit)
			}
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() == reflect.Struct; i++ {
			eachField(v.Index(i), visit)
		}
	}
}

// onTheWire returns a copy of req without the fields that its version lacks.
func onTheWire(req kmsg.Request) kmsg.Request {
	copied := kmsg.RequestForKey(req.Key())
	copied.SetVersion(req.GetVersion())
	if err := copied.ReadFrom(req.AppendTo(nil)); err != nil {
		panic(fmt.Errorf("%s does not survive encoding: %w", describeRequest(req), err))
	}
	return copied
}
