package compat

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/ci/node"
)

// An operator runs Kafka's tools as the node's Login.
type operator struct {
	t    *testing.T
	jvm  *jvm
	node *node.Node
}

// try takes its arguments as words with spaces between them.
func (o operator) try(class, words string) (string, error) {
	o.t.Helper()
	args := []string{"--bootstrap-server", o.node.Addr, "--command-config", o.node.Login.JavaProperties(o.t)}
	printed, _, err := o.jvm.run(o.t, "org.apache.kafka.tools."+class, append(args, strings.Fields(words)...)...)
	return printed, err
}

func (o operator) must(class, words string) string {
	o.t.Helper()
	printed, err := o.try(class, words)
	check(o.t, err)
	return printed
}

func (o operator) acls(words string) string {
	o.t.Helper()
	return o.must("AclCommand", words)
}

func (o operator) configs(words string) string {
	o.t.Helper()
	return o.must("ConfigCommand", words)
}

func TestKafkasToolsManageAccess(t *testing.T) {
	t.Parallel()
	j := startJVM(t)
	for name, manage := range map[string]func(*testing.T, operator, *node.Realm){
		"users": manageUsers, "rules": manageRules,
		"byte rates": manageByteRates, "request time": manageRequestTime, "partition rate": managePartitionRate, "connection rates": manageConnectionRates,
	} {
		t.Run(name, func(t *testing.T) {
			n, realm := startSecured(t)
			manage(t, operator{t, j, n}, realm)
			n.Stop()
		})
	}
}

func ping(t *testing.T, n *node.Node) error {
	client := n.Client()
	defer client.Close()
	return client.Ping(node.Context(t))
}

func manageUsers(t *testing.T, tools operator, realm *node.Realm) {
	const alice = "--entity-type users --entity-name alice "
	mustAdmit := func(password string, admitted map[node.Mechanism]bool) {
		t.Helper()
		for m, want := range admitted {
			l := realm.ByPassword("alice", m)
			l.Password = password
			if err := ping(t, tools.node.As(l)); want {
				check(t, err)
			} else {
				mustFailWith(t, err, kerr.SaslAuthenticationFailed.Message)
			}
		}
	}

	tools.configs(alice + "--alter --add-config SCRAM-SHA-256=[iterations=8192,password=first]")
	mustContain(t, tools.configs(alice+"--describe"), "SCRAM credential configs for user-principal 'alice' are SCRAM-SHA-256=iterations=8192\n")
	mustAdmit("first", map[node.Mechanism]bool{node.Plain: true, node.SCRAM256: true, node.SCRAM512: false})

	tools.configs(alice + "--alter --add-config SCRAM-SHA-256=[password=second]")
	tools.configs(alice + "--alter --add-config SCRAM-SHA-512=[password=second]")
	mustContain(t, tools.configs("--entity-type users --describe"), "'admin' are SCRAM-SHA-", "'alice' are SCRAM-SHA-256=iterations=4096, SCRAM-SHA-512=iterations=4096\n")
	mustAdmit("first", map[node.Mechanism]bool{node.SCRAM256: false})
	mustAdmit("second", map[node.Mechanism]bool{node.Plain: true, node.SCRAM256: true, node.SCRAM512: true})

	tools.configs(alice + "--alter --delete-config SCRAM-SHA-256")
	mustAdmit("second", map[node.Mechanism]bool{node.Plain: true, node.SCRAM256: false, node.SCRAM512: true})
	tools.configs(alice + "--alter --delete-config SCRAM-SHA-512")
	mustAdmit("second", map[node.Mechanism]bool{node.Plain: false})
	mustCount(t, tools.configs("--entity-type users --describe"), 0, "alice")
}

func manageRules(t *testing.T, tools operator, realm *node.Realm) {
	const (
		producer = "--allow-principal User:alice --producer --topic shop. --resource-pattern-type prefixed"
		consumer = "--allow-principal User:alice --consumer --topic shop.orders --group billing"
		barred   = "--deny-principal User:* --deny-host 127.0.0.1 --operation Write --topic shop.orders"
	)
	denied, client := kerr.TopicAuthorizationFailed.Message, franzVisitor{}
	alice := tools.node.As(newAdmin(t, tools.node).enrol(realm.ByPassword("alice", node.SCRAM256)))
	tools.node.CreateTopic("shop.orders", 1)
	mustFailWith(t, sendOne(t, client, alice, "shop.orders"), denied)

	tools.acls("--add " + producer)
	check(t, sendOne(t, client, alice, "shop.orders"))
	alice.CreateTopic("shop.returns", 1)
	mustFailWith(t, receiveOne(t, client, alice, "billing", "shop.orders"), kerr.GroupAuthorizationFailed.Message)
	tools.acls("--add " + consumer)
	check(t, receiveOne(t, client, alice, "billing", "shop.orders"))
	tools.acls("--add " + barred)
	mustFailWith(t, sendOne(t, client, alice, "shop.orders"), denied)
	check(t, sendOne(t, client, alice, "shop.returns"))

	mustContain(t, tools.acls("--list"), "resourceType=TOPIC, name=shop., patternType=PREFIXED", "resourceType=GROUP, name=billing, patternType=LITERAL",
		"(principal=User:alice, host=*, operation=CREATE, permissionType=ALLOW)", "(principal=User:*, host=127.0.0.1, operation=WRITE, permissionType=DENY)")
	for filter, rules := range map[string]int{
		"": 7, "--principal User:alice": 6, "--group billing": 1, "--topic shop.orders": 3, "--topic shop.orders --resource-pattern-type match": 6,
	} {
		mustCount(t, tools.acls("--list "+filter), rules, "permissionType=")
	}
	_, err := operator{t, tools.jvm, alice}.try("AclCommand", "--remove --force "+barred)
	mustFailWith(t, err, "ClusterAuthorizationException")

	tools.acls("--remove --force " + barred)
	check(t, sendOne(t, client, alice, "shop.orders"))
	tools.acls("--remove --force " + producer)
	// She still sees the topic. But one who may write to none gets no producer id.
	mustFailWith(t, sendOne(t, client, alice, "shop.orders"), kerr.ClusterAuthorizationFailed.Message)
	tools.acls("--remove --force " + consumer)
	mustCount(t, tools.acls("--list"), 0, "permissionType=")
}
