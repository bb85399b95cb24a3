package sim_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/xdg-go/scram"

	"millrace/coordinator/access"
	"millrace/tools/sim"
)

const (
	plain, scram256, scram512 = "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"

	rightPassword, wrongPassword = "correct-horse", "battery-staple"
	userSalt                     = "\x01sixteen bytes\xff\x02"
	failureDelay                 = 100 * time.Millisecond
)

// saltedPasswords are made once, being slow.
var saltedPasswords = map[access.Mechanism][]byte{}

// A door is a cluster with SASL, where alice and bob have rightPassword.
type door struct {
	*sim.Cluster
	t    *testing.T
	home *sim.Host
}

func newDoor(t *testing.T, cfg sim.Config) *door {
	cfg.SASL, cfg.Shards = true, cmp.Or(cfg.Shards, 1)
	c := sim.New(t, cfg)
	d := &door{c, t, c.NewHost("10.0.2.1")}
	d.addUser("alice")
	d.addUser("bob")
	return d
}

func (d *door) addUser(name string) {
	d.t.Helper()
	for _, m := range access.Mechanisms {
		if saltedPasswords[m] == nil {
			salted, err := m.SaltPassword(rightPassword, []byte(userSalt), access.MinIterations)
			wantErr(d.t, "salting", err, nil)
			saltedPasswords[m] = salted
		}
		d.alterUser(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{
			Name: name, Mechanism: int8(m), Iterations: access.MinIterations, Salt: []byte(userSalt), SaltedPassword: saltedPasswords[m],
		}}})
	}
}

func (d *door) deleteUser(name string) {
	d.t.Helper()
	for _, m := range access.Mechanisms {
		d.alterUser(&kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: name, Mechanism: int8(m)}}})
	}
}

func (d *door) alterUser(req *kmsg.AlterUserSCRAMCredentialsRequest) {
	d.t.Helper()
	want(d.t, "the error of changing a user", d.Contact().Ask(req).(*kmsg.AlterUserSCRAMCredentialsResponse).Results[0].ErrorCode, 0)
}

func (d *door) dial() *sim.Conn { return d.home.DialSASL(d.Broker()) }

// A claim is who a client says that it is, and how.
type claim struct {
	mechanism, user, password string
	bare                      bool // By SaslHandshake 0.
}

func as(user string) claim { return claim{mechanism: scram256, user: user, password: rightPassword} }

func handshake(mechanism string) *kmsg.SASLHandshakeRequest {
	return &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism}
}

func authenticate(token string) *kmsg.SASLAuthenticateRequest {
	return &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(token)}
}

// A visit is what a client saw of its login.
type visit struct {
	challenge string
	last      *sim.Call
}

func (v visit) verdict() *kmsg.SASLAuthenticateResponse {
	answer, _ := v.last.Answer.(*kmsg.SASLAuthenticateResponse)
	return answer
}

func (v visit) err() error {
	if v.verdict() == nil {
		return sim.ErrNoAnswer
	}
	return kerr.ErrorForCode(v.verdict().ErrorCode)
}

// begin takes a login as far as sending its last token.
func (d *door) begin(conn *sim.Conn, c claim) (v visit) {
	d.t.Helper()
	req, send := handshake(c.mechanism), func(token string) *sim.Call { return conn.Start(authenticate(token)) }
	if c.bare {
		req.Version, send = 0, func(token string) *sim.Call { return conn.StartToken([]byte(token)) }
	}
	want(d.t, "the error of SaslHandshake", conn.Ask(req).(*kmsg.SASLHandshakeResponse).ErrorCode, 0)
	if c.mechanism == plain {
		return visit{last: send("\x00" + c.user + "\x00" + c.password)}
	}
	client, err := map[string]scram.HashGeneratorFcn{scram256: scram.SHA256, scram512: scram.SHA512}[c.mechanism].NewClient(c.user, c.password, "")
	wantErr(d.t, "the SCRAM client", err, nil)
	talk := client.NewConversation()
	for range 2 {
		if v.last != nil {
			v.challenge = string(d.await(v).verdict().SASLAuthBytes)
		}
		token, err := talk.Step(v.challenge)
		wantErr(d.t, "the SCRAM client's step", err, nil)
		v.last = send(token)
	}
	return v
}

func (d *door) await(v visit) visit {
	d.t.Helper()
	d.RunUntil("an answer or a close", func() bool { return v.last.Done })
	return v
}

func (d *door) logIn(conn *sim.Conn, c claim) visit {
	d.t.Helper()
	return d.await(d.begin(conn, c))
}

// enter returns a connection that has logged in.
func (d *door) enter(c claim) *sim.Conn {
	d.t.Helper()
	conn := d.dial()
	wantErr(d.t, "the login", d.logIn(conn, c).err(), nil)
	return conn
}

// served reports whether a request that needs a login is answered.
func (d *door) served(conn *sim.Conn) bool {
	d.t.Helper()
	return d.await(visit{last: conn.Start(&kmsg.MetadataRequest{Version: 12})}).last.Answer != nil
}

func (d *door) wantClosedFor(conn *sim.Conn, cause string) {
	d.t.Helper()
	wantPrompt(d.t, d.Cluster, func() { wantClosed(d.Cluster, conn) })
	want(d.t, "the log says "+cause, d.Logged(cause), true)
}
