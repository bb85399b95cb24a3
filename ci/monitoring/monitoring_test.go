package monitoring

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/ci/node"
)

func TestPromtoolPassesTheRules(t *testing.T) {
	node.Run(t, "promtool", "check", "config", shipped+"prometheus.yml")
	node.Run(t, "promtool", "check", "rules", shipped+"alerts.yml")
	node.Run(t, "promtool", "test", "rules", shipped+"alerts_test.yml")
}

func TestPrometheusWatchesAClusterAndSeesANodeStop(t *testing.T) {
	realm := node.NewRealm(t)
	cfg := func() node.Config {
		return node.Config{DataDir: t.TempDir(), Realm: realm, Args: []string{"--set", "offsets.topic.num.partitions=3"}}
	}
	c := node.NewCluster(t, cfg(), cfg(), cfg())
	c.Start()
	client := c.Client(kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	defer client.Close()
	scraper := realm.ByPassword("prometheus", node.SCRAM256)
	addScraper(t, kadm.NewClient(client), scraper)
	c.Members[0].CreateReplicatedTopic("orders", 6, 3)
	c.AwaitSettled()
	p := startPrometheus(t, c, scraper)

	stopLoad := startLoad(t, c, client)
	p.await("sum(up) == 3")
	for _, expr := range dashboardExpressions(t) {
		p.await(expr)
	}
	for _, expr := range p.ruleExpressions() {
		for _, selector := range regexp.MustCompile(`\bmillrace_\w+(\{[^}]*\})?`).FindAllString(expr, -1) {
			p.await(selector)
		}
	}
	for _, m := range c.Members {
		lint(t, m, scraper)
	}

	sent := stopLoad()
	p.await(fmt.Sprintf(`sum(millrace_topic_records_in_total{topic="orders"}) == %d`, sent))
	p.await(fmt.Sprintf(`sum(millrace_group_lag_records{group="billing", topic="orders"}) == %d`, sent-6))
	p.await("sum(millrace_controller_active) == 1 and sum(millrace_quorum_voters_in_touch) == 3 and sum(millrace_partitions_led) == 6 + 3")

	victim := c.Controller()
	if alerts := p.alerts(); slices.Contains(alerts, "NodeFenced") || slices.Contains(alerts, "NoController") {
		t.Errorf("a healthy cluster has the alerts %v", alerts)
	}
	victim.Stop()
	firing := p.await(`ALERTS{alertname="MillraceNodeDown", alertstate="firing"}`)
	if len(firing) != 1 || firing[0].Metric["instance"] != victim.HTTP() {
		t.Errorf("stopped %s, and got %v", victim.HTTP(), firing)
	}
	for _, pending := range []string{"NodeFenced", "QuorumAtRisk", "UnderReplicated"} {
		p.await(`ALERTS{alertname="Millrace` + pending + `", alertstate="pending"}`)
	}
	p.await("sum(millrace_partitions_under_replicated) == 6 + 3 and max(millrace_cluster_partitions_offline) == 0")
	p.await(fmt.Sprintf("sum(millrace_group_lag_records) == %d", sent-6))

	c.Start()
	p.await(`absent(ALERTS{alertname=~"Millrace(NodeDown|NodeFenced|QuorumAtRisk|UnderReplicated)"})`)
}

// addScraper gives a user the rights that docs/metrics.md names.
func addScraper(t *testing.T, admin *kadm.Client, l node.Login) {
	_, err := admin.AlterUserSCRAMs(node.Context(t), nil, []kadm.UpsertSCRAM{{User: l.User, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: l.Password}})
	node.Check(t, err)
	_, err = admin.CreateACLs(node.Context(t), kadm.NewACLs().Allow(l.Principal()).Topics("*").Groups("*").
		ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpDescribe))
	node.Check(t, err)
}

// startLoad has a group commit one record of each partition, and then produces until stop,
// which returns the number of records. Some Produce fails in each round, for the panels of errors.
func startLoad(t *testing.T, c *node.Cluster, client *kgo.Client) (stop func() int) {
	var commits kadm.Offsets
	for partition := range int32(6) {
		commits.AddOffset("orders", partition, 1, -1)
	}
	c.Eventually("a commit", func(ctx context.Context) error {
		return kadm.NewClient(client).CommitAllOffsets(ctx, "billing", commits)
	})

	ctx, cancel := context.WithCancel(t.Context())
	sent, running := 0, new(sync.WaitGroup)
	running.Go(func() {
		for pace := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-pace {
			var records []*kgo.Record
			for range 60 {
				records = append(records, &kgo.Record{Topic: "orders", Value: make([]byte, 200)})
			}
			if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
				t.Errorf("producing: %v", err)
				return
			}
			sent += len(records)
			_, _ = client.Broker(1).Request(ctx, &kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{{
				Topic: "unknown", Partitions: make([]kmsg.ProduceRequestTopicPartition, 1),
			}}})
		}
	})
	t.Cleanup(running.Wait)
	return func() int {
		cancel()
		running.Wait()
		return sent
	}
}

// dashboardExpressions fills in the variables as Grafana would.
func dashboardExpressions(t *testing.T) (exprs []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	node.Check(t, json.Unmarshal([]byte(readShipped(t, "grafana.json")), &dashboard))
	variables := strings.NewReplacer("$job", "millrace", "$instance", ".*", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			exprs = append(exprs, variables.Replace(target.Expr))
		}
	}
	if len(exprs) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return exprs
}

func lint(t *testing.T, m *node.Member, l node.Login) {
	req, err := http.NewRequestWithContext(node.Context(t), http.MethodGet, "https://"+m.HTTP()+"/metrics", nil)
	node.Check(t, err)
	req.SetBasicAuth(l.User, l.Password)
	resp, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: l.TLS, DisableKeepAlives: true}}).Do(req)
	node.Check(t, err)
	defer resp.Body.Close()
	promtool := exec.Command("promtool", "check", "metrics")
	promtool.Stdin = resp.Body
	if out, err := promtool.CombinedOutput(); err != nil || resp.StatusCode != http.StatusOK {
		t.Errorf("node %d: %s, %v\n%s", m.ID, resp.Status, err, out)
	}
}
