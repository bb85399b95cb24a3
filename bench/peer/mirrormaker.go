package peer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"millrace/bench/machine"
)

// MirrorMakerJVMFlags choose the collector that costs the least CPU, and keep idle compiler
// threads alive, so that their time can be told from the rest.
var MirrorMakerJVMFlags = []string{"-Xms1G", "-Xmx1G", "-XX:+UseParallelGC", "-XX:-UseDynamicNumberOfCompilerThreads"}

const workerProperties = `bootstrap.servers=%s
listeners=http://%s
offset.storage.file.filename=%s
key.converter=org.apache.kafka.connect.converters.ByteArrayConverter
value.converter=org.apache.kafka.connect.converters.ByteArrayConverter
plugin.discovery=service_load
`

// connectorSettings are those of every route. docs/bench.md gives the reasons.
var connectorSettings = map[string]string{
	"connector.class":          "org.apache.kafka.connect.mirror.MirrorSourceConnector",
	"replication.policy.class": "org.apache.kafka.connect.mirror.IdentityReplicationPolicy",
	"source.cluster.alias":     "source",
	"target.cluster.alias":     "target",
	"replication.factor":       "1",
	"tasks.max":                "2",

	"emit.offset-syncs.enabled": "false",
	"sync.topic.acls.enabled":   "false",

	"source.consumer.max.poll.records":          "5000",
	"source.consumer.max.partition.fetch.bytes": "4194304",
	"source.consumer.receive.buffer.bytes":      "-1",
	"producer.override.send.buffer.bytes":       "-1",
	"producer.override.acks":                    "all",
	"producer.override.enable.idempotence":      "true",
	"producer.override.buffer.memory":           "134217728",
	"producer.override.max.request.size":        "8388608",
	"producer.override.batch.size":              "524288",
	"producer.override.linger.ms":               "20",
}

// promptSettings replace some of those where lag counts.
var promptSettings = map[string]string{"producer.override.batch.size": "65536", "producer.override.linger.ms": "0"}

// MirrorMaker is MirrorMaker 2 in a standalone Connect worker. Each route gets a new
// connector in the same JVM, which so stays warm.
type MirrorMaker struct {
	child
	url    string
	routes int
}

// StartMirrorMaker starts a worker that writes to target, in dir, which it makes. On an error, nothing runs.
func StartMirrorMaker(ctx context.Context, classPath, dir, target string) (*MirrorMaker, error) {
	addr, err := freeAddr()
	path, properties := filepath.Join(dir, "worker.properties"), fmt.Sprintf(workerProperties, target, addr, filepath.Join(dir, "offsets"))
	if err := errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(path, []byte(properties), 0o600)); err != nil {
		return nil, err
	}
	m := &MirrorMaker{url: "http://" + addr}
	args := []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classPath, "org.apache.kafka.connect.cli.ConnectStandalone", path}
	if _, err = m.launch("MirrorMaker", exec.Command("java", slices.Concat(MirrorMakerJVMFlags, args)...), dir, nil); err == nil {
		err = machine.Await(ctx, "MirrorMaker to start", 100*time.Millisecond, patience, func() bool {
			return m.Exited() != nil || m.ask(ctx, http.MethodGet, "/health", nil) == nil
		})
	}
	if err := errors.Join(err, m.Exited()); err != nil {
		m.Kill()
		return nil, err
	}
	return m, nil
}

// connector has a new name for each route, so that it inherits no offsets.
func (m *MirrorMaker) connector() string { return fmt.Sprint("/connectors/route", m.routes) }

// Follow thaws the worker and gives it a connector.
func (m *MirrorMaker) Follow(ctx context.Context, r Route) error {
	settings := map[string]string{
		"source.cluster.bootstrap.servers": r.Source, "target.cluster.bootstrap.servers": r.Target,
		"topics": r.Topic, "producer.override.compression.type": r.Codec,
	}
	if maps.Copy(settings, connectorSettings); r.Prompt {
		maps.Copy(settings, promptSettings)
	}
	body, err := json.Marshal(settings)
	if err := errors.Join(err, m.Thaw()); err != nil {
		return err
	}
	m.routes++
	return m.ask(ctx, http.MethodPut, m.connector()+"/config", body)
}

// Leave deletes the connector, and freezes the worker so that it takes nothing from the next copier.
func (m *MirrorMaker) Leave(ctx context.Context) error {
	if err := errors.Join(m.Exited(), m.Thaw()); err != nil {
		return err
	}
	return errors.Join(m.ask(ctx, http.MethodDelete, m.connector(), nil), m.Freeze())
}

func (m *MirrorMaker) ask(ctx context.Context, method, path string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, m.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Close = true // A frozen worker may wake to find a kept connection idle, and drop it.
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		complaint, _ := io.ReadAll(io.LimitReader(resp.Body, 1000))
		return fmt.Errorf("MirrorMaker answers %s %s with %s: %s", method, path, resp.Status, complaint)
	}
	return nil
}
