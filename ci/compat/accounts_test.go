package compat

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/ci/node"
)

// startSecured runs a lone node in a new realm, whose groups form at once and whose refusals come soon.
func startSecured(t *testing.T) (*node.Node, *node.Realm) {
	cfg := securedConfig(t)
	return node.Start(t, cfg), cfg.Realm
}

func securedConfig(t *testing.T) node.Config {
	return node.Config{DataDir: t.TempDir(), Realm: node.NewRealm(t), Args: []string{
		"--shards", "2", "--set", "group.initial.rebalance.delay.ms=0", "--set", "connection.failed.authentication.delay.ms=10",
	}}
}

// enrol stores a login's password, for one mechanism only. PLAIN is checked against any.
func (a admin) enrol(l node.Login) node.Login {
	a.t.Helper()
	if l.Mechanism == "" {
		return l
	}
	credential := kadm.UpsertSCRAM{User: l.User, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: l.Password}
	if l.Mechanism == node.SCRAM512 {
		credential.Mechanism = kadm.ScramSha512
	}
	a.store(credential)
	return l
}

func (a admin) store(credential kadm.UpsertSCRAM) {
	a.t.Helper()
	altered, err := kadm.NewClient(a.client).AlterUserSCRAMs(node.Context(a.t), nil, []kadm.UpsertSCRAM{credential})
	check(a.t, errors.Join(err, altered.Error()))
}

// allowing begins rules that let a user do the operations from any host. The caller adds the resources.
func allowing(l node.Login, operations ...kadm.ACLOperation) *kadm.ACLBuilder {
	return kadm.NewACLs().ResourcePatternType(kadm.ACLPatternLiteral).Allow(l.Principal()).Operations(operations...)
}

func (a admin) addRules(rules ...*kadm.ACLBuilder) {
	a.t.Helper()
	for _, r := range rules {
		created, err := kadm.NewClient(a.client).CreateACLs(node.Context(a.t), r)
		check(a.t, err)
		for _, c := range created {
			check(a.t, c.Err)
		}
	}
}

// equip makes a topic named after its group, and gives a user just what it takes to write and read it there.
func (a admin) equip(l node.Login, name string) {
	a.t.Helper()
	a.node.CreateTopic(name, 1)
	a.addRules(allowing(l, kadm.OpWrite, kadm.OpRead).Topics(name), allowing(l, kadm.OpRead).Groups(name))
}

func mustFailWith(t *testing.T, err error, complaint string) {
	t.Helper()
	if err == nil {
		t.Fatalf("it worked, and should have failed with %q", complaint)
	}
	mustContain(t, err.Error(), complaint)
}
