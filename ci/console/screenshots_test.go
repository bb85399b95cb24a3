package console

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
)

var screenshots = flag.String("screenshots", "", "the directory in which to leave a picture of every page")

func (b *browser) photograph(name string) {
	b.t.Helper()
	if *screenshots != "" {
		node.Check(b.t, os.MkdirAll(*screenshots, 0o755))
		node.Check(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), run(b, chromedp.CaptureScreenshot()), 0o644))
	}
}

// tour photographs pages, each once it shows the text that follows its name and address.
func (b *browser) tour(prefix string, pages ...[3]string) {
	b.t.Helper()
	for _, page := range pages {
		b.visit(page[1])
		b.find("main", page[2])
		b.photograph(prefix + page[0])
	}
}

// awaitPoints waits until the page's first chart has that many.
func (b *browser) awaitPoints(count int) {
	b.t.Helper()
	node.Await(b.t, "the chart to fill", func() bool {
		return run(b, chromedp.Evaluate[int](`document.querySelector("path.line")?.getAttribute("d").split("L").length ?? 0`)) >= count
	})
}

func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("needs -screenshots")
	}
	c := node.StartCluster(t, small...)
	n := c.Member(1).Node
	b := open(t, n)
	b.tour("empty-", [3]string{"overview", "", "No topics yet"}, [3]string{"nodes", "nodes", "Node 3"},
		[3]string{"topics", "topics", "No topics yet"}, [3]string{"groups", "groups", "No groups yet"})
	n.CreateReplicatedTopic("orders", 6, 3, "retention.ms=172800000", "min.insync.replicas=2")
	b.tour("empty-", [3]string{"topic", "topics/orders", "Leader"}, [3]string{"records", "topics/orders/records", "No records yet"})
	client := connect(t, n)
	commit(t, client, "audit-export", "orders", 0)
	b.tour("empty-", [3]string{"group", "groups/audit-export", "No members"})

	for topic := range shares {
		if topic != "orders" {
			n.CreateReplicatedTopic(topic, 3, 3)
		}
	}
	var quiet []string
	for i := range 1000 - len(shares) {
		quiet = append(quiet, fmt.Sprintf("tenant-%03d.%s", i/3, []string{"events", "invoices", "sessions"}[i%3]))
	}
	created, err := kadm.NewClient(client).CreateTopics(node.Context(t), 1, 1, nil, quiet...)
	node.Check(t, err)
	node.Check(t, created.Error())
	defer trade(t, n)()

	b.visit("")
	for points := 10; points <= 60; points += 10 {
		b.awaitPoints(points)
	}
	b.do(chromedp.EmulateViewport(1360, 1060))
	b.photograph("busy-overview")
	b.click("#theme", "")
	b.hover("time-chart")
	b.find(".tip", "Out")
	b.photograph("busy-overview-dark")
	b.do(chromedp.EmulateViewport(420, 900))
	b.photograph("busy-overview-narrow")
	b.do(chromedp.EmulateViewport(1360, 900))
	b.tour("busy-", [3]string{"records-dark", "topics/orders/records?live=1", "Following"})
	b.click("#theme", "")
	b.tour("busy-", [3]string{"nodes", "nodes", "Node 3"}, [3]string{"topics", "topics", "1,000 topics"}, [3]string{"groups", "groups", "billing"},
		[3]string{"settings", "topics/orders/settings", "Defaults"}, [3]string{"search", "topics/orders/records?search=lisbon&from=time&time=1700000000000", "Searched"})
	b.click(".record:nth-child(4) button", "")
	b.find("pre.json", "city")
	b.photograph("busy-record")
	for name, page := range map[string]string{"topic": "topics/orders", "group": "groups/billing"} {
		b.visit(page)
		b.awaitPoints(6)
		b.photograph("busy-" + name)
	}
}

// shares are the busy topics' parts of the traffic.
var shares = map[string]float64{"clickstream": 1, "orders": 0.6, "payments": 0.35, "inventory": 0.2, "shipments": 0.1, "emails": 0.03}

// trade produces made-up orders at a rate that rises and falls, and consumes them in groups.
func trade(t *testing.T, n *node.Node) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	producer := connect(t, n, kgo.ProducerBatchCompression(kgo.NoCompression()))
	running.Go(func() {
		for tick, began := time.Tick(50*time.Millisecond), time.Now(); ctx.Err() == nil; <-tick {
			s := time.Since(began).Seconds()
			for topic, share := range shares {
				for range int(share * (150 + 50*math.Sin(s/9) + 25*math.Sin(s/3.7))) {
					producer.Produce(ctx, order(topic), nil)
				}
			}
		}
	})
	for _, reader := range [][2]string{{"billing", "orders"}, {"billing", "orders"}, {"fraud-checks", "payments"}, {"warehouse", "inventory"}} {
		consumer := connect(t, n, kgo.ConsumerGroup(reader[0]), kgo.ConsumeTopics(reader[1]), kgo.ClientID(reader[0]+"-service"))
		running.Go(func() {
			for ctx.Err() == nil {
				consumer.PollFetches(ctx)
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func order(topic string) *kgo.Record {
	id, city := rand.IntN(1e6), []string{"Lisbon", "Osaka", "Nairobi", "Tromsø", "Quito"}[rand.IntN(5)]
	return &kgo.Record{
		Topic: topic, Key: fmt.Appendf(nil, "order-%06d", id),
		Value: fmt.Appendf(nil, `{"id":%d,"city":%q,"total":%.2f,"paid":%t,"items":[{"sku":"A-%d","count":%d}],"coupon":null}`,
			id, city, 200*rand.Float64(), id%3 > 0, id%977, 1+id%4),
		Headers: []kgo.RecordHeader{{Key: "content-type", Value: []byte("application/json")}, {Key: "trace-id", Value: fmt.Appendf(nil, "%016x", rand.Uint64())}},
	}
}
