package serve

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const aSecret = "0123456789abcdef"

func secretFlag(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return " --cluster-secret-file " + path
}

func TestVotersReadTheSameFromEverySource(t *testing.T) {
	const node = "--node-id 2 --listen :9092 --advertise b:9092 --peer-listen :9093"
	for _, s := range []sources{
		{flags: "--voters 1@a:9093,2@b:9093,3@[fd00::3]:9093"},
		{flags: "--voters 3@[FD00:0::3]:9093 --voters 2@B:9093,1@a:09093,"},
		{env: map[string]string{"MILLRACE_VOTERS": "1@a:9093, 2@b:9093, 3@[fd00::3]:9093"}},
		{file: "voters: 1@a:9093, 2@b:9093,\n  3@[fd00::3]:9093"},
		{file: "voters:\r\n- 1@a:9093\r\n- 2@b:9093\r\n- 3@[fd00::3]:9093\r\n"},
	} {
		s.flags += " " + node + secretFlag(t, aSecret)
		peers := s.mustPlan(t, eightCPUs).node.Peers
		got := fmt.Sprint(peers.Listen, " ", peers.Advertise, peers.Voters)
		if want := "0.0.0.0:9093 b:9093[{1 a:9093} {2 b:9093} {3 [fd00::3]:9093}]"; got != want {
			t.Errorf("%+v: got %s, want %s", s, got, want)
		}
	}
}

func TestWhatPeersAreTold(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for flags, want := range map[string]string{
		"--peer-listen 127.0.0.1:1":                                                                     "127.0.0.1:1",
		"--peer-listen :1 --listen :2":                                                                  strings.ToLower(host) + ":1",
		"--peer-listen :1 --voters 1@localhost:1":                                                       "localhost:1",
		"--peer-listen 127.0.0.1:1 --voters 1@localhost:2 --peer-advertise [::1]:2":                     "[::1]:2",
		"--peer-listen 10.0.0.1:1 --join 10.0.0.2:1 --listen 127.0.0.1:2 --listen :3 --advertise 3=a:3": "10.0.0.1:1",
	} {
		p := sources{flags: flags + " --node-id 1" + secretFlag(t, aSecret)}.mustPlan(t, eightCPUs)
		if got := p.peerAddress(p.node.Peers.Listen); got != want {
			t.Errorf("%s: got %s, want %s", flags, got, want)
		}
	}
}

func TestASecretSurvivesAnEditor(t *testing.T) {
	for _, text := range []string{aSecret, aSecret + "\n", "\ufeff" + aSecret + "\r\n", "\n " + aSecret + " \n\n"} {
		p := sources{flags: "--peer-listen 127.0.0.1:1" + secretFlag(t, text)}.mustPlan(t, eightCPUs)
		if got := string(p.node.Peers.Secret); got != aSecret {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestBadClustersAreRefusedWithTheCause(t *testing.T) {
	const local = "--node-id 1 --peer-listen 127.0.0.1:1 "
	remote := "--node-id 1 --peer-listen 10.0.0.1:1" + secretFlag(t, aSecret)
	for _, test := range [][2]string{
		{"--peer-listen 127.0.0.1:1 --voters 1@127.0.0.1:1", "--voters: each node of a cluster needs an id"},
		{"--peer-listen 127.0.0.1:1 --join 127.0.0.1:2", "--join: each node of a cluster needs an id"},
		{"--node-id 1 --voters 1@a:1", "open it with --peer-listen"},
		{"--peer-advertise a:1", "open it with --peer-listen"},
		{"--peer-listen 127.0.0.1:9092", "port 9092 is for clients"},
		{local + "--voters 1@a:1 --join a:2", "either founds a cluster or joins one"},
		{local + "--voters 2@a:1,3@b:1", "this node, 1, is not in the list"},
		{local + "--voters ,", "this node, 1, is not in the list"},
		{local + "--voters 1@a:1,1@b:1", "node 1 is listed twice"},
		{local + "--voters 1@a:1,2@A:1", "nodes 1 and 2 both have the address a:1"},
		{local + "--voters a:1", `"a:1" is not ID@HOST:PORT`},
		{local + "--voters -1@a:1", "is not ID@HOST:PORT"},
		{local + "--voters 1@a", `"a" is not HOST:PORT`},
		{local + "--voters 1@a:0", "has port 0"},
		{local + "--voters 1@0.0.0.0:1", "is a wildcard"},
		{local + "--voters 1@127.0.0.1:2,2@127.0.0.1:1", "node 1 is at 127.0.0.1:2, but --peer-listen is 127.0.0.1:1"},
		{local + "--voters 1@127.0.0.1:1,2@10.0.0.2:1", "the node at 10.0.0.2:1 cannot reach this one"},
		{local + "--peer-advertise [::]:1", "is a wildcard"},
		{local + "--join 127.0.0.1:1", "this node's own peer address"},
		{local + "--join 2@a:1", "without its id"},
		{local + "--join 10.0.0.2:1", "cannot reach this one at 127.0.0.1:1"},
		{"--peer-listen :1 --listen :2", "needs --cluster-secret-file"},
		{local + "--cluster-secret-file " + filepath.Join(t.TempDir(), "absent"), "no such file"},
		{local + secretFlag(t, "\n"), "is empty"},
		{local + secretFlag(t, aSecret[1:]+"\n"), "has 15 bytes, and needs at least 16"},
		{local + secretFlag(t, "\xff\xfe"+aSecret), "is UTF-16"},
		{local + secretFlag(t, strings.Repeat("x", maxSecretBytes+1)), "larger than 4 KiB"},
		{remote, "sent to 127.0.0.1:9092, which is loopback, though the cluster is not; use --listen 0.0.0.0:9092 --advertise 10.0.0.1:9092"},
		{remote + " --listen :2 --advertise localhost:2", "sent to localhost:2"},
	} {
		if _, err := (sources{flags: test[0]}).plan(t, eightCPUs); err == nil || !strings.Contains(err.Error(), test[1]) {
			t.Errorf("%s: got %v, want %s", test[0], err, test[1])
		}
	}
}
