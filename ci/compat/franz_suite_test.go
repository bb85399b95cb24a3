package compat

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"millrace/ci/node"
)

const franzSuite = "github.com/twmb/franz-go/pkg/kgo"

// dialsByItself is a test that cannot run over TLS: franz-go refuses a dialer beside a TLS configuration.
const dialsByItself = "TestIssue769"

// An excuse lets tests skip themselves, for as long as the broker bears it out.
type excuse struct {
	reason string
	holds  func(admin) bool
	tests  []string
}

var franzExcuses = []excuse{
	{"share groups are not advertised", lacks(kmsg.ShareFetch), []string{
		"TestConsumeRegexShareSkipsInternal", "TestShareGroup", "TestShareGroupAckOnClose", "TestShareGroupETL", "TestShareGroupOffsetsAdmin",
	}},
	{"OAUTHBEARER is not offered", refusesOAuth, []string{"TestOAuthAuth"}},
	// Apache Kafka lists those versions too, for librdkafka's sake. TestMessagesOlderThanBatchesAreRefused covers the refusal.
	{"it tests a client whose broker does not list Produce 2", listsOldProduce, []string{"TestIssueProduceBrokerTooOldFailsRecords"}},
}

func lacks(key kmsg.Key) func(admin) bool {
	return func(a admin) bool { return !kversion.FromApiVersionsResponse(a.versions()).HasKey(key.Int16()) }
}

func refusesOAuth(a admin) bool {
	client := a.node.As(node.Login{Scheme: node.SASLPlaintext}).Client(kgo.SASL(oauth.Auth{Token: "unread"}.AsMechanism()))
	defer client.Close()
	return errors.Is(client.Ping(node.Context(a.t)), kerr.UnsupportedSaslMechanism)
}

func listsOldProduce(a admin) bool {
	return slices.ContainsFunc(a.versions().ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool {
		return k.ApiKey == kmsg.Produce.Int16() && k.MinVersion <= 2
	})
}

func TestFranzGosOwnTestsPass(t *testing.T) {
	needFull(t)
	// This also fetches and compiles the suite, while there is a network. That can take minutes.
	listed, err := exec.CommandContext(t.Context(), "go", "test", "-list", "^Test", franzSuite).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, listed)
	}
	tests := slices.DeleteFunc(strings.Fields(string(listed)), func(word string) bool { return !strings.HasPrefix(word, "Test") })
	// Some of the tests dial fixed ports of 127.0.0.1, and count on finding nobody there.
	if !ownNetwork(t) {
		return
	}
	t.Run("one node", func(t *testing.T) {
		realm := node.NewRealm(t)
		n := node.Start(t, node.Config{DataDir: t.TempDir(), Realm: realm, Args: []string{"--shards", "2"}})
		tests := slices.DeleteFunc(slices.Clone(tests), func(name string) bool { return name == dialsByItself })
		mustPassFranzSuite(t, tests, excused(t, n), franzSuiteCommand(t, tests, realm.ByCertificate("kgo"), n))
		n.Stop()
	})
	t.Run("three nodes", func(t *testing.T) {
		c := node.NewRealm(t).StartCluster()
		anonymous := node.Login{Scheme: node.Plaintext, User: "ANONYMOUS"}
		cmd := franzSuiteCommand(t, tests, anonymous, c.Members[0].Node, c.Members[1].Node, c.Members[2].Node)
		mustPassFranzSuite(t, tests, excused(t, c.Members[0].Node), cmd)
		c.Stop()
	})
}

func TestDocsListTheSkippedTestsOfFranzGo(t *testing.T) {
	page, err := os.ReadFile(node.Root + "/docs/compatibility.md")
	check(t, err)
	for _, e := range franzExcuses {
		for _, name := range e.tests {
			if !bytes.Contains(page, []byte("`"+name+"`")) {
				t.Errorf("docs/compatibility.md does not name %s", name)
			}
		}
	}
}

func excused(t *testing.T, n *node.Node) (tests []string) {
	a := newAdmin(t, n)
	for _, e := range franzExcuses {
		if !e.holds(a) {
			t.Fatalf("it is no longer true that %s, so %v must run", e.reason, e.tests)
		}
		tests = append(tests, e.tests...)
	}
	return tests
}

func mustPassFranzSuite(t *testing.T, tests, excused []string, cmd *exec.Cmd) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()

	results, printed := map[string]string{}, map[string]string{}
	for events := json.NewDecoder(bytes.NewReader(stdout)); events.More(); {
		var e struct{ Action, Test, Output string }
		check(t, events.Decode(&e))
		printed[e.Test] += e.Output
		results[e.Test] = e.Action
		// TestGroupETL passes without checking anything once a commit is refused as stale.
		if e.Action == "fail" || e.Action == "skip" && !slices.Contains(excused, e.Test) || strings.Contains(e.Output, "skipping validation") {
			t.Errorf("%s %s:\n%.4000s", e.Action, e.Test, printed[e.Test])
		}
	}
	if err != nil || len(tests) == 0 {
		t.Errorf("%d tests ended with %v\n%.4000s", len(tests), err, &stderr)
	}
	for _, name := range tests {
		want := "pass"
		if slices.Contains(excused, name) {
			want = "skip"
		}
		if results[name] != want {
			t.Errorf("%s did not %s", name, want)
		}
	}
	t.Logf("%d tests, of which %d are skipped", len(tests), len(excused))
}

// admitFranzSuite lets a user do everything but read __consumer_offsets.
//
// Test848RegexBrokerResolves subscribes to two topics of its own and to that one. It polls until
// it has records from any two, and then demands that those are its own, so it fails if the
// group's own record comes first. A user who may describe the topic is still assigned it,
// which is what the test is about.
func admitFranzSuite(t *testing.T, l node.Login, nodes []*node.Node) {
	newAdmin(t, nodes[0]).addRules(
		kadm.NewACLs().ResourcePatternType(kadm.ACLPatternLiteral).Deny(l.Principal()).Operations(kadm.OpRead).Topics("__consumer_offsets"),
		allowing(l, kadm.OpAll).Topics("*").Groups("*").TransactionalIDs("*"),
		allowing(l, kadm.OpAll).Clusters())
	for _, n := range nodes {
		client := n.As(l).Client()
		node.Await(t, "a node to learn the last rule", func() bool {
			resp, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(node.Context(t), client.SeedBrokers()[0])
			return err == nil && resp.ErrorCode == 0
		})
		client.Close()
	}
}

// franzSuiteCommand runs the tests as l. Those of SCRAM have seeds and a user of their own, and never use TLS.
func franzSuiteCommand(t *testing.T, tests []string, l node.Login, nodes ...*node.Node) *exec.Cmd {
	scram := newAdmin(t, nodes[0]).enrol(node.Login{Scheme: node.SASLPlaintext, User: "scram", Mechanism: node.SCRAM256, Password: rand.Text()})
	admitFranzSuite(t, l, nodes)
	seeds := func(l node.Login) string {
		var addrs []string
		for _, n := range nodes {
			addrs = append(addrs, n.As(l).Addr)
		}
		return strings.Join(addrs, ",")
	}
	cmd := exec.CommandContext(t.Context(), "go", "test", "-json", "-count=1", "-timeout=10m", "-parallel=8", "-run", "^("+strings.Join(tests, "|")+")$", franzSuite)
	// The user's own settings for this suite could point it at another broker.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "KGO_") })
	cmd.Env = append(cmd.Env, "KGO_SEEDS="+seeds(l), fmt.Sprint("KGO_TEST_RF=", len(nodes)), "KGO_TEST_RECORDS=50000", "KGO_LOG_LEVEL=none",
		"KGO_TEST_SCRAM_SEEDS="+seeds(scram), "KGO_TEST_SCRAM="+scram.User+":"+scram.Password)
	if l.TLS != nil {
		cmd.Env = append(cmd.Env, fmt.Sprintf("KGO_TEST_TLS=ca:%s,cert:%s,key:%s", l.CAFile, l.CertFile, l.KeyFile))
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}
