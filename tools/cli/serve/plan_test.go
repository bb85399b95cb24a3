package serve

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"millrace/coordinator/settings"
	"millrace/tools/cli/machine"
)

var eightCPUs = machine.Resources{CPUs: []int{0, 1, 2, 3, 4, 5, 6, 8}, UsableCPUs: 8, Memory: 8 << 30}

type sources struct {
	flags string
	env   map[string]string
	file  string
}

func (s sources) plan(t *testing.T, have machine.Resources) (*plan, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "node.yaml")
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	declareFlags(flags)
	if err := os.WriteFile(path, []byte(s.file), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := flags.Parse(append(strings.Fields(s.flags), "--config", path)); err != nil {
		t.Fatal(err)
	}
	vs, err := gather(flags, func(name string) string { return s.env[name] })
	if err != nil {
		return nil, err
	}
	return newPlan(vs, have)
}

func (s sources) mustPlan(t *testing.T, have machine.Resources) *plan {
	t.Helper()
	p, err := s.plan(t, have)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestFlagsBeatVariablesBeatTheFile(t *testing.T) {
	p := sources{
		flags: "--shards 3 --set num.partitions=3",
		env: map[string]string{
			"MILLRACE_SHARDS": "2", "MILLRACE_NODE_ID": "2", "MILLRACE_DATA_DIR": "/a, /b", "MILLRACE_IO": "",
			"MILLRACE_SET": "num.partitions=2,log.cleanup.policy=delete,delete,log.retention.ms=2s",
		},
		file: "\ufeff---\r\nshards: 1\r\nnode-id: 7\r\ndata-dir: [/c]\r\nio: Portable\r\npprof: yes\r\ncpus: [0, 2-3]\r\n" +
			"set:\r\n  num.partitions: 1\r\n  log.retention.ms: 1s\r\n  journal.bytes: 1 MiB\r\n",
	}.mustPlan(t, eightCPUs)

	got := fmt.Sprint(p.node.Shards, p.node.NodeID, p.node.DataDirs, p.node.CPUs, p.pprof, p.http, " ", p.io)
	if want := "3 2 [/a /b] [0 2 3] true 127.0.0.1:9640 portable"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	want := settings.Values{"num.partitions": "3", "log.retention.ms": "2000", "journal.bytes": "1048576", "log.cleanup.policy": "delete"}
	if got := p.node.Settings.Values(); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDefaultsFollowTheMachine(t *testing.T) {
	for _, test := range []struct {
		flags            string
		cpus, wantShards int
		memory, want     int64
	}{
		{"", 1, 1, 128 << 20, 64 << 20},
		{"", 7, 3, 2 << 30, 512 << 20},
		{"", 128, 2, 512 << 20, 128 << 20},
		{"", 128, 16, 1 << 40, 4 << 30},
		{"--cpus 0-2,8 --memory 32MiB", 2, 4, 1 << 30, 32 << 20},
	} {
		p := sources{flags: test.flags}.mustPlan(t, machine.Resources{CPUs: eightCPUs.CPUs, UsableCPUs: test.cpus, Memory: test.memory})
		if p.node.Shards != test.wantShards || p.node.Memory != test.want || p.procs(test.cpus)-p.node.Shards < max(test.cpus, 3) {
			t.Errorf("%+v: got %d shards, %d bytes, %d processors", test, p.node.Shards, p.node.Memory, p.procs(test.cpus))
		}
	}
}

func TestLimitsThatAreNotGivenFitASmallMachine(t *testing.T) {
	small := machine.Resources{CPUs: eightCPUs.CPUs, UsableCPUs: 8, Memory: 512 << 20}
	got := sources{flags: "--set max.partitions=100000"}.mustPlan(t, small).node.Settings.Node()
	if got.MaxPartitions != 100_000 || got.MaxConnections != 1365 || got.MaxRequestBytes != 16<<20 || got.MaxInflatedBytes != 8<<20 {
		t.Errorf("got %d partitions, %d connections, requests of %d bytes and batches of %d",
			got.MaxPartitions, got.MaxConnections, got.MaxRequestBytes, got.MaxInflatedBytes)
	}
	if fitted := (sources{}).mustPlan(t, eightCPUs).fitted; len(fitted) > 0 {
		t.Errorf("8 GiB lowered %v", fitted)
	}
}

func TestWhatClientsAreTold(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for flags, want := range map[string][]string{
		"":                            {"127.0.0.1:9092"},
		"--listen PLAINTEXT://:1":     {host + ":1"},
		"--listen [::]:1":             {host + ":1"},
		"--listen :1 --advertise a:0": {"a:1"},
		"--listen [::1]:1 --listen :2 --advertise 2=[fd00::1]:3": {"[::1]:1", "[fd00::1]:3"},
	} {
		var got []string
		for _, l := range (sources{flags: flags}).mustPlan(t, eightCPUs).node.Listeners {
			got = append(got, advertisedAddress(l, l.Addr))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", flags, got, want)
		}
	}
}

func TestErrorsSayWhereAndWhy(t *testing.T) {
	for want, s := range map[string]sources{
		`--listen: "9092" is not HOST:PORT`:              {flags: "--listen 9092"},
		`--listen: the port of ":70000"`:                 {flags: "--listen :70000"},
		`--listen: 0.0.0.0:1 is given twice`:             {flags: "--listen :1 --listen :1"},
		`"0.0.0.0:1" is a wildcard`:                      {flags: "--advertise 0.0.0.0:1"},
		`"[::ffff:0:0]:1" is a wildcard`:                 {flags: "--advertise [::ffff:0:0]:1"},
		`":1" is a wildcard`:                             {flags: "--advertise :1"},
		`name one by its port, as in 1=HOST:PORT`:        {flags: "--listen :1 --listen :2 --advertise a:1"},
		`no listener has the port "5"`:                   {flags: "--advertise 5=a:1"},
		`may not run on CPU 7, only on 0-6,8`:            {flags: "--cpus 0-999999999999"},
		`"3-1" is not a list of CPUs`:                    {flags: "--cpus 3-1"},
		`"/a" is given twice`:                            {flags: "--data-dir /a --data-dir /a/"},
		`MILLRACE_SHARDS: "0" is not`:                    {env: map[string]string{"MILLRACE_SHARDS": "0"}},
		`line 1: memory: "31MiB" is 31 MiB`:              {file: "memory: 31MiB"},
		`line 1: memory: the value is missing`:           {file: "memory:"},
		`line 2: "io" was already given on line 1`:       {file: "io: auto\nio: uring"},
		`line 1: io: expected a plain value`:             {file: "io: [auto]"},
		`nearest known key is "data-dir"`:                {file: "DATA_DIR: x"},
		`broker settings go under "set"`:                 {file: "num.partitions: 2"},
		`line 3: unknown broker setting "num.partition"`: {file: "set:\n  journal.bytes: 1MiB\n  num.partition: 2"},
		`line 3: a second YAML document`:                 {file: "io: auto\n---\nshards: 1"},
		`line 1: expected lines of "key: value"`:         {file: "shards=2"},
		`line 1 has a no-break space`:                    {file: "io:\u00a0auto\nshards: 1"},
		`line 2 is indented with a tab`:                  {file: "set:\n\tnum.partitions: 2"},
	} {
		if _, err := s.plan(t, eightCPUs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestMisspeltVariablesAreNoticed(t *testing.T) {
	for entry, want := range map[string]string{
		"MILLRACE_DATADIR=x": "MILLRACE_DATA_DIR", "MILLRACE_SHARD=1": "MILLRACE_SHARDS",
		"MILLRACE_DATA_DIR=x": "", "MILLRACE_SERVICE_HOST=x": "", "PATH=x": "",
	} {
		if _, got := misspeltVariable(entry); got != want {
			t.Errorf("%s: got %q, want %q", entry, got, want)
		}
	}
}
