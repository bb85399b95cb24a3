package metadata

import (
	"bytes"
	"cmp"
	"iter"

	"github.com/google/btree"

	"millrace/coordinator/access"
	"millrace/coordinator/settings"
)

// AllBrokers stands for a node id where settings are stored for every broker.
const AllBrokers int32 = -1

// An Image is the cluster's metadata at one moment.
type Image struct {
	byName     *btree.BTreeG[*Topic]
	byID       *btree.BTreeG[*Topic]
	byMetric   *btree.BTreeG[*Topic] // Finds names that differ only in '.' and '_'.
	brokers    *btree.BTreeG[Broker]
	tombstones *btree.BTreeG[tombstone]
	stored     *btree.BTreeG[brokerSettings]
	groups     *btree.BTreeG[groupSettings]

	successions *btree.BTreeG[succession]

	policy      *access.Policy
	quotas      *access.Quotas
	users       *btree.BTreeG[User]
	ring        *btree.BTreeG[likeness]
	tenants     *btree.BTreeG[access.Tenant]
	territories *btree.BTreeG[territory]
	reports     *btree.BTreeG[ReportStored]

	counters
}

type counters struct {
	format          int16
	brokersVersion  int64
	lastBrokerEpoch int64
	nextProducerID  int64
	settingsVersion int64
	lastUser        uint64
	modeChosen      bool
	decoyKey        [32]byte
}

// A tombstone tells one node to remove its files of a deleted topic.
type tombstone struct {
	node  int32
	topic TopicID
}

type brokerSettings struct {
	node   int32
	values settings.Values
}

// Empty returns the image before the first record.
func Empty() *Image {
	const degree = 16
	return &Image{
		byName:   btree.NewG(degree, func(a, b *Topic) bool { return a.Name < b.Name }),
		byID:     btree.NewG(degree, func(a, b *Topic) bool { return a.ID.compare(b.ID) < 0 }),
		byMetric: btree.NewG(degree, func(a, b *Topic) bool { return a.metricName < b.metricName }),
		brokers:  btree.NewG(degree, func(a, b Broker) bool { return a.ID < b.ID }),
		stored:   btree.NewG(degree, func(a, b brokerSettings) bool { return a.node < b.node }),
		groups:   btree.NewG(degree, func(a, b groupSettings) bool { return a.id < b.id }),
		successions: btree.NewG(degree, func(a, b succession) bool {
			return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(a.second, b.second)) < 0
		}),
		tombstones: btree.NewG(degree, func(a, b tombstone) bool {
			return cmp.Or(cmp.Compare(a.node, b.node), a.topic.compare(b.topic)) < 0
		}),

		policy:      access.NewPolicy(access.Off, nil, nil),
		quotas:      access.NewQuotas(),
		users:       btree.NewG(degree, func(a, b User) bool { return a.Name < b.Name }),
		ring:        btree.NewG(degree, likeness.less),
		tenants:     btree.NewG(degree, func(a, b access.Tenant) bool { return a.Name < b.Name }),
		territories: btree.NewG(degree, territory.less),
		reports:     btree.NewG(degree, ReportStored.less),
	}
}

func (id TopicID) compare(other TopicID) int { return bytes.Compare(id[:], other[:]) }

// Topic returns the topic with a name, or nil.
func (m *Image) Topic(name string) *Topic {
	t, _ := m.byName.Get(&Topic{Name: name})
	return t
}

// TopicByID returns the topic with an id, or nil.
func (m *Image) TopicByID(id TopicID) *Topic {
	t, _ := m.byID.Get(&Topic{ID: id})
	return t
}

// Topics yields every topic, in order of name.
func (m *Image) Topics() iter.Seq[*Topic] { return ascending(m.byName) }

// TopicCount is the number of topics.
func (m *Image) TopicCount() int { return m.byName.Len() }

// Broker returns the registration of a node.
func (m *Image) Broker(id int32) (Broker, bool) { return m.brokers.Get(Broker{ID: id}) }

// Brokers yields every registered broker, in order of id.
func (m *Image) Brokers() iter.Seq[Broker] { return ascending(m.brokers) }

// BrokerCount is the number of registered brokers, fenced or not.
func (m *Image) BrokerCount() int { return m.brokers.Len() }

// BrokersVersion changes whenever a broker's registration or fencing does.
func (m *Image) BrokersVersion() uint64 { return uint64(m.brokersVersion) }

// Deleted yields the deleted topics whose files node has not yet confirmed
// removing. Nothing else entitles a node to remove a topic's files.
func (m *Image) Deleted(node int32) iter.Seq[TopicID] {
	return func(yield func(TopicID) bool) {
		m.tombstones.AscendGreaterOrEqual(tombstone{node: node}, func(t tombstone) bool {
			return t.node == node && yield(t.topic)
		})
	}
}

// NextProducerID is the first producer id that no broker has reserved.
func (m *Image) NextProducerID() int64 { return m.nextProducerID }

// BrokerSettings returns what is stored for one node, or for AllBrokers.
func (m *Image) BrokerSettings(node int32) settings.Values {
	s, _ := m.stored.Get(brokerSettings{node: node})
	return s.values
}

// BrokerSettingsVersion changes whenever a stored broker setting does.
func (m *Image) BrokerSettingsVersion() uint64 { return uint64(m.settingsVersion) }

// Layers returns all that decides the settings of t on a node. t may be nil.
func (m *Image) Layers(t *Topic, node int32, static settings.Static) settings.Layers {
	l := settings.Layers{Broker: m.BrokerSettings(node), Cluster: m.BrokerSettings(AllBrokers), Static: static}
	if t != nil {
		l.Topic = t.Settings
	}
	return l
}

// TopicSettings returns the settings in force for t on a node, or for a nil t the
// defaults.
func (m *Image) TopicSettings(t *Topic, node int32, static settings.Static) settings.Topic {
	return m.Layers(t, node, static).TopicSettings()
}

func ascending[T any](tree *btree.BTreeG[T]) iter.Seq[T] {
	return func(yield func(T) bool) { tree.Ascend(yield) }
}
