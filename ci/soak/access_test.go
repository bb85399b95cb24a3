package soak

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/ci/node"
)

// An operator gives out logins, rules and quotas from the command line.
type operator struct {
	t       *testing.T
	realm   *node.Realm
	cluster *node.Cluster
}

func (o operator) run(command string, args ...string) {
	o.t.Helper()
	args = append(args, "--brokers", o.cluster.Seeds(), "--command-config", o.realm.Admin.JavaProperties(o.t))
	node.Run(o.t, *node.Binary, append(strings.Fields(command), args...)...)
}

// create makes a "user" or a "tenant", and returns the cluster as that one sees it.
func (o operator) create(kind, name string, mechanism node.Mechanism, flags string) *node.Cluster {
	o.t.Helper()
	login := o.realm.ByPassword(name, mechanism)
	o.run(fmt.Sprint(kind, " create ", name, " ", flags), "--new-password-file", node.SecretFile(o.t, login.Password))
	return o.cluster.As(login)
}

// mustBeDenied wants a tenant kept from another's topic.
func mustBeDenied(tenant *node.Cluster, topic string) {
	admin := kadm.NewClient(tenant.Client())
	defer admin.Close()
	tenant.Eventually("a denial", func(ctx context.Context) error {
		_, err := admin.ListTopics(ctx, topic)
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			return nil
		}
		return errors.Join(fmt.Errorf("%s is not kept from %s", tenant.Login.User, topic), err)
	})
}
