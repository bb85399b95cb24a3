package monitoring

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"millrace/ci/node"
)

const shipped = node.Root + "/deploy/monitoring/"

func readShipped(t *testing.T, name string) string {
	text, err := os.ReadFile(shipped + name)
	node.Check(t, err)
	return string(text)
}

type prometheus struct {
	*testing.T
	cluster *node.Cluster
	addr    string
}

// startPrometheus runs the example, with its optional lines, a quicker pace, and the cluster's addresses.
func startPrometheus(t *testing.T, c *node.Cluster, login node.Login) *prometheus {
	var targets []string
	for _, m := range c.Members {
		targets = append(targets, strconv.Quote(m.HTTP()))
	}
	rules, err := filepath.Abs(shipped + "alerts.yml")
	node.Check(t, err)
	config := regexp.MustCompile(`(?m)^    # ([a-z ])`).ReplaceAllString(readShipped(t, "prometheus.yml"), "    $1")
	config = strings.NewReplacer(
		"15s", "2s", "alerts.yml", rules, `"n1:9640", "n2:9640", "n3:9640"`, strings.Join(targets, ", "),
		"/etc/prometheus/millrace-ca.pem", login.CAFile, "/etc/prometheus/millrace.password", node.SecretFile(t, login.Password),
	).Replace(config)
	if strings.Contains(config, "n1:9640\"") || !strings.Contains(config, targets[0]) {
		t.Fatalf("the example's targets were not replaced:\n%s", config)
	}

	l, err := net.Listen("tcp", strings.Split(c.Members[0].HTTP(), ":")[0]+":0")
	node.Check(t, err)
	node.Check(t, l.Close())
	p := &prometheus{t, c, l.Addr().String()}
	node.Background(t, io.Discard, "prometheus",
		"--config.file", node.SecretFile(t, config), "--storage.tsdb.path", t.TempDir(), "--web.listen-address", p.addr)
	return p
}

type series struct {
	Metric map[string]string
	Value  [2]json.Number // A time and the value.
}

func (p *prometheus) get(ctx context.Context, path string, data any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.addr+"/api/v1/"+path, nil)
	node.Check(p.T, err)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer := struct {
		Error string
		Data  any
	}{Data: data}
	if err = json.NewDecoder(resp.Body).Decode(&answer); resp.StatusCode == http.StatusBadRequest {
		p.Fatalf("%s: %s", path, answer.Error)
	}
	return err
}

// await waits until an expression has some series that are numbers, and returns them.
func (p *prometheus) await(expr string) []series {
	p.Helper()
	var data struct{ Result []series }
	p.cluster.Eventually(expr, func(ctx context.Context) error {
		if err := p.get(ctx, "query?query="+url.QueryEscape("("+expr+") > -Inf"), &data); err != nil || len(data.Result) > 0 {
			return err
		}
		return errors.New("it has no series")
	})
	return data.Result
}

// alerts lists those that are pending or firing, without their prefix.
func (p *prometheus) alerts() (names []string) {
	var data struct {
		Alerts []struct{ Labels struct{ Alertname string } }
	}
	node.Check(p.T, p.get(node.Context(p.T), "alerts", &data))
	for _, a := range data.Alerts {
		names = append(names, strings.TrimPrefix(a.Labels.Alertname, "Millrace"))
	}
	return names
}

// ruleExpressions are those that Prometheus has loaded. Each must have been evaluated without an error.
func (p *prometheus) ruleExpressions() (exprs []string) {
	var data struct {
		Groups []struct {
			Rules []struct{ Query, LastError string }
		}
	}
	node.Check(p.T, p.get(node.Context(p.T), "rules", &data))
	for _, g := range data.Groups {
		for _, r := range g.Rules {
			if exprs = append(exprs, r.Query); r.LastError != "" {
				p.Errorf("%s: %s", r.Query, r.LastError)
			}
		}
	}
	return exprs
}
