package compat

import (
	"flag"
	"testing"

	"github.com/IBM/sarama"

	"millrace/ci/node"
)

var megabytes = flag.Int("megabytes", 2, "how much text the clients exchange on each backend")

func TestClientsReadWhatEachOtherWrote(t *testing.T) {
	for _, backend := range []string{"uring", "portable"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			cfg := node.Config{DataDir: t.TempDir(), Args: []string{"--io", backend, "--shards", "2"}}
			n := node.Start(t, cfg)
			x := newExchange(t, franzClient{}, saramaClient{sarama.DefaultVersion}, kcatClient{}, javaClient{})
			for c := range codecs {
				x.addTopic(n, c, false)
				x.addTopic(n, c, true)
			}
			half := *megabytes * 1e6 / 2
			x.write(t, n, half)
			x.verify(t, n)
			n.Stop()

			n = node.Start(t, cfg)
			x.write(t, n, half)
			x.verify(t, n)
			n.Stop()
		})
	}
}

// A topic must store every batch with one codec.
type topic struct {
	name   string
	stored codec
	// recompress says that the topic's compression.type brings that about, while
	// each client sends another codec.
	recompress bool
}

// In an exchange each client writes its own partition of every topic, and reads all.
type exchange struct {
	clients []client
	topics  []topic
	text    *corpus
	written logs
}

func newExchange(t *testing.T, clients ...client) *exchange {
	return &exchange{clients: clients, text: newCorpus(t), written: logs{}}
}

func (x *exchange) addTopic(n *node.Node, stored codec, recompress bool) {
	name, setting := "as-sent-"+stored.String(), "producer"
	if recompress {
		name, setting = "into-"+stored.String(), stored.String()
		if stored == none {
			setting = "uncompressed"
		}
	}
	n.CreateTopic(name, len(x.clients), "compression.type="+setting, "segment.bytes=1048576")
	x.topics = append(x.topics, topic{name, stored, recompress})
}

// write spreads size bytes of text over the partitions.
func (x *exchange) write(t *testing.T, n *node.Node, size int) {
	size /= len(x.clients) * len(x.topics)
	for i, c := range x.clients {
		var shipments []shipment
		for _, topic := range x.topics {
			s := shipment{partition{topic.name, int32(i)}, topic.stored, x.text.take(t, size, "writer="+c.String()+",größe=大きい")}
			if topic.recompress {
				s.codec = (topic.stored + 1 + codec(i)) % codecs
			}
			shipments = append(shipments, s)
			x.written[s.partition] = append(x.written[s.partition], s.records...)
		}
		step(t, c.String()+" writes", func(t *testing.T) { c.write(t, n, shipments) })
	}
}

func (x *exchange) verify(t *testing.T, n *node.Node) {
	var names []string
	for _, topic := range x.topics {
		names = append(names, topic.name)
		for i, c := range x.clients {
			if err := topic.checkCodec(storedBatches(t, n, partition{topic.name, int32(i)})); err != nil {
				t.Errorf("%s, written by %s: %v", topic.name, c, err)
			}
		}
	}
	for _, c := range x.clients {
		step(t, c.String()+" reads", func(t *testing.T) { c.read(t, n, names).mustEqual(t, x.written) })
	}
}

// step names a part of a test that the rest depends on.
func step(t *testing.T, name string, run func(*testing.T)) {
	if !t.Run(name, run) {
		t.FailNow()
	}
}
