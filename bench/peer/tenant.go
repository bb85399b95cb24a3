package peer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"millrace/bench/dial"
	"millrace/bench/machine"
)

// A Tenant is a user who may do anything to the topics under a prefix, and nothing else.
type Tenant struct {
	Prefix   string
	Security dial.Security // For the broker's SecureAddr.
}

// NewTenant makes a user that the broker has never seen, and so has no past use to answer
// for. quota is in bytes a second, for producing and again for fetching; zero is none.
func (b *Broker) NewTenant(ctx context.Context, quota float64) (Tenant, error) {
	b.tenants++
	login := scram.Auth{User: fmt.Sprint("tenant", b.tenants), Pass: rand.Text()}
	t := Tenant{login.User + "-", dial.Security{TLS: b.clientTLS, SASL: login.AsSha256Mechanism()}}
	// The login comes last. So once it works, the rest has reached the broker too.
	err := b.With(func(c *Client) error {
		return errors.Join(c.limit(ctx, login.User, quota), c.allow(ctx, login.User, t.Prefix), c.addUser(ctx, login))
	})
	if err == nil {
		err = b.awaitLogin(ctx, t)
	}
	if err == nil {
		err = b.checkConfined(ctx, t)
	}
	if err != nil {
		return t, fmt.Errorf("making %s: %w", login.User, err)
	}
	return t, nil
}

func (c *Client) limit(ctx context.Context, user string, quota float64) error {
	if quota == 0 {
		return nil
	}
	altered, err := c.admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: &user}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: quota}, {Key: "consumer_byte_rate", Value: quota}},
	}})
	for _, a := range altered {
		err = cmp.Or(err, a.Err)
	}
	return err
}

func (c *Client) allow(ctx context.Context, user, prefix string) error {
	rule := kadm.NewACLs().Allow("User:" + user).AllowHosts("*").Topics(prefix).ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpAll)
	created, err := c.admin.CreateACLs(ctx, rule)
	for _, a := range created {
		err = cmp.Or(err, a.Err)
	}
	return err
}

func (c *Client) addUser(ctx context.Context, login scram.Auth) error {
	altered, err := c.admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: login.User, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: login.Pass}})
	return cmp.Or(err, altered.Error())
}

func (b *Broker) awaitLogin(ctx context.Context, t Tenant) (err error) {
	waited := machine.Await(ctx, "the new login", 50*time.Millisecond, 20*time.Second, func() bool {
		var c *dial.Conn
		if c, err = t.Security.Dial(ctx, b.SecureAddr); err == nil {
			c.Close()
		}
		return err == nil
	})
	return errors.Join(waited, err)
}

// checkConfined keeps a broker that skips its ACLs from being measured as one that checks them.
func (b *Broker) checkConfined(ctx context.Context, t Tenant) error {
	admin, err := kadm.NewOptClient(t.Security.Options(kgo.SeedBrokers(b.SecureAddr), kgo.DisableClientMetrics())...)
	if err != nil {
		return err
	}
	defer admin.Close()
	created, err := admin.ValidateCreateTopics(ctx, 1, 1, nil, "foreign")
	if err = cmp.Or(err, created.Error()); errors.Is(err, kerr.TopicAuthorizationFailed) {
		return nil
	}
	return errors.Join(errors.New("a topic outside its prefix was not denied"), err)
}
