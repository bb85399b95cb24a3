package sim_test

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
	"millrace/tools/sim"
)

func everyWayIn(story func(c claim)) {
	for _, mechanism := range []string{plain, scram256, scram512} {
		for _, bare := range []bool{false, true} {
			story(claim{mechanism, "alice", rightPassword, bare})
		}
	}
}

func TestEveryMechanismLogsInWithAndWithoutHeaders(t *testing.T) {
	d := newDoor(t, sim.Config{Shards: 2})
	everyWayIn(func(c claim) {
		want(t, fmt.Sprint(c, " is served"), d.served(d.enter(c)), true)
		want(t, "it is in the audit log", d.Logged("audit=login principal=User:alice host=10.0.2.1 method="+c.mechanism), true)
	})
	d.Broker().Stop()
}

func TestOnlyApiVersionsAndSaslAreServedBeforeLogin(t *testing.T) {
	d := newDoor(t, sim.Config{})
	for _, api := range d.dial().Ask(ping()).(*kmsg.ApiVersionsResponse).ApiKeys {
		key, req := kmsg.Key(api.ApiKey), mirrorwire.NewRequest(kmsg.Key(api.ApiKey))
		if key != kmsg.ApiVersions { // Its later versions have fields that must be filled in.
			req.SetVersion(api.MaxVersion)
		}
		if produce, ok := req.(*kmsg.ProduceRequest); ok {
			produce.Acks = int16(sim.AcksAll)
		}
		for stage, tc := range byKey(map[string]struct {
			before []kmsg.Request
			served bool
		}{
			"first":           {nil, key == kmsg.ApiVersions},
			"after handshake": {[]kmsg.Request{handshake(scram256)}, key == kmsg.SASLAuthenticate},
			"when challenged": {[]kmsg.Request{handshake(scram256), authenticate("n,,n=alice,r=x")}, key == kmsg.SASLAuthenticate},
		}) {
			conn := d.dial()
			for _, earlier := range tc.before {
				conn.Start(earlier)
			}
			answered := d.await(visit{last: conn.Start(req)}).last.Answer != nil
			want(t, key.Name()+" is answered "+stage, answered, tc.served || key == kmsg.SASLHandshake)
			want(t, "the connection is served afterwards", d.served(conn), false)
		}
	}
}

func TestRequestBehindALoginWaitsForItsVerdict(t *testing.T) {
	d := newDoor(t, sim.Config{})
	for password, served := range byKey(map[string]bool{rightPassword: true, wrongPassword: false}) {
		conn := d.dial()
		d.begin(conn, claim{mechanism: plain, user: "alice", password: password})
		want(t, "it is served", d.served(conn), served)
	}
}

func TestHandshakeOffersOnlyTheEnabledMechanisms(t *testing.T) {
	d := newDoor(t, sim.Config{Settings: sim.Settings{"sasl.enabled.mechanisms": scram256}})
	conn := d.dial()
	answer := conn.Ask(handshake(plain)).(*kmsg.SASLHandshakeResponse)
	want(t, "the error", answer.ErrorCode, kerr.UnsupportedSaslMechanism.Code)
	want(t, "the offer", fmt.Sprint(answer.SupportedMechanisms), "[SCRAM-SHA-256]")
	d.wantClosedFor(conn, "not among sasl.enabled.mechanisms")

	for _, conn := range []*sim.Conn{d.enter(as("alice")), d.Broker().Dial()} {
		want(t, "a needless handshake", conn.Ask(handshake(scram256)).(*kmsg.SASLHandshakeResponse).ErrorCode, kerr.IllegalSaslState.Code)
		want(t, "a needless token", conn.Ask(authenticate("x")).(*kmsg.SASLAuthenticateResponse).ErrorCode, kerr.IllegalSaslState.Code)
		want(t, "the connection is served afterwards", d.served(conn), true)
	}
}

func TestLoginIsLimitedInSizeCountAndTime(t *testing.T) {
	d := newDoor(t, sim.Config{})
	large := d.dial()
	large.Ask(handshake(plain))
	large.Write(sim.Frame(authenticate(strings.Repeat("x", 16<<10)), 2)[:8])
	d.wantClosedFor(large, "exceeds sasl.server.max.receive.size")

	for size, cause := range byKey(map[uint32]string{1 << 30: "1073741824 bytes during a login", 1 << 31: "token cannot have -2147483648 bytes", 0: "token cannot have 0 bytes"}) {
		bare := d.dial()
		bare.Ask(&kmsg.SASLHandshakeRequest{Mechanism: plain})
		bare.Write(append(binary.BigEndian.AppendUint32(nil, size), "\x00ali"...))
		d.wantClosedFor(bare, cause)
	}

	chatty := d.dial()
	for range 8 {
		chatty.Ask(ping())
	}
	chatty.Start(ping())
	d.wantClosedFor(chatty, "login.max.requests")

	silent, slow, inside := d.dial(), d.dial(), d.enter(as("alice"))
	d.RunFor(9 * time.Second)
	slow.Ask(handshake(scram256))
	want(t, "the silent one is closed early", silent.Closed(), false)
	d.wantClosedFor(silent, "login.timeout.ms")
	d.wantClosedFor(slow, "login.timeout.ms")
	d.RunFor(time.Minute)
	want(t, "the one that logged in is served", d.served(inside), true)
}

func TestCrowdOfStrangersCannotKeepAUserOut(t *testing.T) {
	d := newDoor(t, sim.Config{Settings: sim.Settings{"max.connections.before.login": "10"}})
	user, elsewhere := d.dial(), d.NewHost("10.0.3.1")
	user.Ask(ping())
	var strangers []*sim.Conn
	for range 50 {
		strangers = append(strangers, elsewhere.DialSASL(d.Broker()))
	}
	d.RunFor(time.Second)
	open := 0
	for _, conn := range strangers {
		if !conn.Closed() {
			open++
		}
	}
	want(t, "strangers left", open, 9)
	wantErr(t, "the user who came first", d.logIn(user, as("alice")).err(), nil)
	want(t, "a user who comes later is served", d.served(d.enter(as("bob"))), true)
}

func TestWrongPasswordAndUnknownUserLookTheSame(t *testing.T) {
	d, hosts := newDoor(t, sim.Config{}), 0
	seen := func(c claim) string {
		hosts++
		conn := d.NewHost(fmt.Sprint("10.0.3.", hosts)).DialSASL(d.Broker())
		v := d.logIn(conn, c)
		wantAbout(t, "the verdict", v.last.Took, failureDelay)
		wantClosed(d.Cluster, conn)
		if c.bare {
			wantErr(t, "a failure without headers", v.err(), sim.ErrNoAnswer)
			return fmt.Sprint(len(v.challenge))
		}
		wantErr(t, "a failure", v.err(), kerr.SaslAuthenticationFailed)
		return fmt.Sprintf("%d %q", len(v.challenge), v.verdict().AppendTo(nil))
	}
	everyWayIn(func(c claim) {
		c.password = wrongPassword
		known := seen(c)
		c.user = "carol"
		want(t, "what an unknown user sees", seen(c), known)
	})
	want(t, "the audit log tells them apart", d.Logged(`reason="wrong password"`) && d.Logged(`reason="no such user"`), true)
}

func TestUnknownUsersSaltIsTheSameOnEveryNodeAndAfterARestart(t *testing.T) {
	d := newDoor(t, sim.Config{Brokers: 3})
	d.Settle()
	saltOf := func(b *sim.Broker, user string) string {
		conn := d.home.DialSASL(b)
		conn.Ask(handshake(scram512))
		_, salt, _ := strings.Cut(string(conn.Ask(authenticate("n,,n="+user+",r=x")).(*kmsg.SASLAuthenticateResponse).SASLAuthBytes), ",s=")
		return salt
	}
	salt := saltOf(d.Node(1), "carol")
	want(t, "it has a real one's iterations", strings.HasSuffix(salt, "==,i=4096"), true)
	want(t, "another name has it too", saltOf(d.Node(1), "dave") == salt || saltOf(d.Node(1), "alice") == salt, false)
	cutAndRestart(d.Node(1))
	for _, b := range d.Brokers {
		want(t, "the salt on "+b.String(), saltOf(b, "carol"), salt)
	}
}

func TestGuesserIsSlowedWhileOthersAreServed(t *testing.T) {
	d := newDoor(t, sim.Config{})
	inside, elsewhere := d.enter(as("bob")), d.NewHost("10.0.3.1")
	guess := claim{mechanism: scram256, user: "alice", password: wrongPassword}
	for _, times := range []int{1, 1, 1, 1, 2, 4, 8, 16} {
		wantAbout(t, "a wrong guess", d.logIn(elsewhere.DialSASL(d.Broker()), guess).last.Took, time.Duration(times)*failureDelay)
	}
	wrong, right := d.begin(elsewhere.DialSASL(d.Broker()), guess), d.begin(elsewhere.DialSASL(d.Broker()), as("alice"))
	began := d.Elapsed()
	want(t, "others are served", d.served(inside) && d.served(d.enter(as("alice"))), true)
	wantAbout(t, "serving them", d.Elapsed()-began, 0)

	wantAbout(t, "a wrong guess", d.await(wrong).last.Took, 32*failureDelay)
	wantAbout(t, "a right guess", d.await(right).last.Took, 32*failureDelay)
	wantErr(t, "a right guess", right.err(), nil)
}

func TestNodeStopsInTheMiddleOfLogins(t *testing.T) {
	d := newDoor(t, sim.Config{Settings: sim.Settings{"connection.failed.authentication.delay.ms": "60000"}})
	d.dial().Ask(handshake(scram256))
	var visits []visit
	for _, mechanism := range []string{scram256, plain} {
		gone := d.dial()
		d.begin(gone, claim{mechanism: mechanism, user: "alice", password: wrongPassword})
		visits = append(visits, d.begin(d.dial(), claim{mechanism: mechanism, user: "alice", password: wrongPassword}))
		gone.Close()
	}
	wantPrompt(t, d.Cluster, d.Broker().Stop)
	for _, v := range visits {
		wantErr(t, "a verdict that was not yet due", d.await(v).err(), sim.ErrNoAnswer)
	}
}

var minuteSessions = sim.Settings{"connections.max.reauth.ms": "60000"}

func TestSessionEndsUnlessItIsRenewed(t *testing.T) {
	d := newDoor(t, sim.Config{Settings: minuteSessions})
	p := d.CreatePartition("orders")
	diligent, late, negligent := d.enter(as("alice")), d.enter(as("alice")), d.enter(as("alice"))
	d.RunFor(55 * time.Second)
	want(t, "a session is served near its end", d.served(negligent), true)

	inFlight := diligent.Start(produceOf(p, sim.AcksAll, "a"))
	want(t, "the new lifetime", d.logIn(diligent, as("alice")).verdict().SessionLifetimeMillis, 60_000)
	_, err := p.Outcome(inFlight.Answer, "a")
	wantErr(t, "a produce that was in flight", err, nil)

	d.RunFor(10 * time.Second)
	want(t, "the renewed session is served", d.served(diligent), true)
	wantErr(t, "a renewal after the end", d.logIn(late, as("alice")).err(), nil)
	want(t, "that session is served", d.served(late), true)
	negligent.Start(produceOf(p, sim.AcksAll, "b"))
	d.wantClosedFor(negligent, "connections.max.reauth.ms")
	p.WantOnEveryReplica("a")

	for range 5 { // Together they are more than login.max.requests.
		wantErr(t, "a further renewal", d.logIn(diligent, as("alice")).err(), nil)
	}
}

func TestRenewalMustProveTheSameUserInTheSameWay(t *testing.T) {
	d := newDoor(t, sim.Config{Settings: minuteSessions})
	for message, c := range byKey(map[string]claim{
		"as another user":      as("bob"),
		"by another mechanism": {mechanism: plain, user: "alice", password: rightPassword},
		"invalid credentials":  {mechanism: scram256, user: "alice", password: wrongPassword},
	}) {
		conn := d.enter(as("alice"))
		v := d.logIn(conn, c)
		wantErr(t, message, v.err(), kerr.SaslAuthenticationFailed)
		want(t, *v.verdict().ErrorMessage+" says "+message, strings.Contains(*v.verdict().ErrorMessage, message), true)
		want(t, "the connection is served afterwards", d.served(conn), false)
	}
	conn := d.enter(as("alice"))
	conn.Ask(handshake(scram256))
	want(t, "a renewal that is half done is served", d.served(conn), false)
}

func TestDeletedUsersConnectionsEnd(t *testing.T) {
	d := newDoor(t, sim.Config{})
	busy, silent, returning, other := d.enter(as("alice")), d.enter(as("alice")), d.enter(as("alice")), d.enter(as("bob"))
	d.addUser("alice")
	want(t, "a session is served after its password was set again", d.served(busy), true)

	d.deleteUser("alice")
	want(t, "the deleted user is served", d.served(busy), false)
	wantErr(t, "a new login", d.logIn(d.dial(), as("alice")).err(), kerr.SaslAuthenticationFailed)
	d.addUser("alice")
	want(t, "an old session is served as the new user of that name", d.served(returning), false)
	d.RunFor(29 * time.Second)
	d.wantClosedFor(silent, "has been deleted")
	want(t, "another user is served", d.served(other), true)
}

func TestNoSecretIsLogged(t *testing.T) {
	d := newDoor(t, sim.Config{})
	for _, mechanism := range []string{plain, scram256} {
		d.enter(claim{mechanism: mechanism, user: "alice", password: rightPassword})
		d.logIn(d.dial(), claim{mechanism: mechanism, user: "alice", password: wrongPassword})
		d.logIn(d.dial(), claim{mechanism: mechanism, user: rightPassword, password: "alice"})
		conn := d.dial()
		conn.Ask(handshake(mechanism))
		answer := conn.Ask(authenticate("alice:" + rightPassword)).(*kmsg.SASLAuthenticateResponse)
		want(t, "the error quotes the token", strings.Contains(*answer.ErrorMessage, rightPassword), false)
	}
	d.Broker().Stop()
	want(t, "failures are logged", d.Logged("audit=login_failed"), true)
	for _, secret := range [][]byte{[]byte(rightPassword), []byte(wrongPassword), saltedPasswords[1], saltedPasswords[2]} {
		for _, form := range []string{string(secret), fmt.Sprintf("%x", secret), fmt.Sprintf("%d", secret), base64.RawStdEncoding.EncodeToString(secret)} {
			want(t, "the log has "+form, d.Logged(form), false)
		}
	}
}
