package differential

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const plain = "PLAIN"

// A dialogue is one connection to each broker, on which a client logs in.
type dialogue struct {
	*sequence
	conns [2]*conn
	bare  bool // Tokens go without a header.
	// went says which brokers went along with the last request. If only one did, a known
	// difference has ended the dialogue.
	went [2]bool
}

// An attempt is a way to log in. In its texts, USER, PASSWORD and NONCE stand for the right ones.
type attempt struct {
	trait trait
	token string // Of PLAIN.
	// Of SCRAM: the first message is header+first, and the last is last+proof.
	header, first, last, proof string
}

const (
	usualHeader  = "n,,"
	actingHeader = "n,a=USER,"
	usualFirst   = "n=USER,r=" + clientNonce
	usualLast    = "c=BINDING,r=NONCE"
)

var (
	usualPlain = attempt{token: "\x00USER\x00PASSWORD"}
	usualSCRAM = attempt{header: usualHeader, first: usualFirst, last: usualLast, proof: ",PROOF"}

	plainAttempts = []attempt{
		{trait: "its own name to act as", token: "USER\x00USER\x00PASSWORD"},
		{trait: "another name to act as", token: "carol\x00USER\x00PASSWORD"},
		{trait: "a wrong password", token: "\x00USER\x00wrong"},
		{trait: "an unknown user", token: "\x00carol\x00PASSWORD"},
		{trait: "no user", token: "\x00\x00PASSWORD"},
		{trait: "no password", token: "\x00USER\x00"},
		{trait: "two fields", token: "USER\x00PASSWORD"},
		{trait: "four fields", token: "\x00USER\x00PASSWORD\x00"},
		{trait: "an empty token"},
	}
	scramAttempts = []attempt{
		{trait: "its own name to act as", header: actingHeader},
		{trait: "another name to act as", header: "n,a=carol,"},
		{trait: couldBind, header: "y,,"},
		{trait: "channel binding", header: "p=tls-unique,,"},
		{trait: unknownUser, first: "n=carol,r=" + clientNonce},
		{trait: "no user", first: "n=,r=" + clientNonce},
		{trait: "a bad escape", first: "n=USER=2X,r=" + clientNonce},
		{trait: "no nonce", first: "n=USER"},
		{trait: "an extension", first: usualFirst + ",colour=red"},
		{trait: mandatoryExtension, first: "m=must," + usualFirst},
		{trait: delegationToken, first: usualFirst + ",tokenauth=true"},
		{trait: doubledNonce, last: "c=BINDING,r=" + clientNonce + "NONCE"},
		{trait: "a wrong nonce", last: "c=BINDING,r=" + clientNonce},
		{trait: wrongBinding, last: "c=eSws,r=NONCE"},
		{trait: "a wrong proof", proof: ",WRONG"},
		{trait: shortProof, proof: ",p=AAAA"},
		{trait: "no proof", proof: ","},
	}
)

// playLogins makes each attempt, and sends requests out of turn. Each user has other rights, which show who has logged in.
func playLogins(s *sequence) {
	odd := s.prefix + "a,b=c"
	for _, m := range scramMechanisms {
		s.ask(enrolment(m, odd))
	}
	rules := []rule{grant("alice", kmsg.ACLOperationAlter, onCluster), grant("bob", kmsg.ACLOperationAll, onCluster), grant(odd, kmsg.ACLOperationDescribe, onCluster)}
	s.withRules(rules, func() {
		for _, a := range append(plainAttempts, usualPlain) {
			s.converse(a.trait, func(d *dialogue) { d.logIn(plain, pick(s, "alice", "bob"), a) })
		}
		for _, a := range append(scramAttempts, usualSCRAM) {
			name := pick(s, "alice", odd)
			if name == odd && a.header == actingHeader {
				a.trait = escapedActor
			}
			s.converse(a.trait, func(d *dialogue) { d.logIn(pick(s, scramMechanisms...).name, name, a) })
		}
		for _, t := range turns {
			s.converse(t.trait, t.take)
		}
		s.ask(&kmsg.SASLHandshakeRequest{Version: s.version(kmsg.SASLHandshake), Mechanism: plain})
		s.ask(&kmsg.SASLAuthenticateRequest{Version: s.version(kmsg.SASLAuthenticate), SASLAuthBytes: []byte("\x00a\x00b")})
	})
}

// turns are what a client may send in place of one login.
var turns = []struct {
	trait trait
	take  func(*dialogue)
}{
	{"no login", func(*dialogue) {}},
	{"an unknown mechanism", func(d *dialogue) { d.shake(pick(d.sequence, "GSSAPI", "OAUTHBEARER", "plain", "")) }},
	{"no handshake", func(d *dialogue) { d.sendToken("\x00alice\x00" + password) }},
	{unfinishedLogin, func(d *dialogue) { d.shakeAt(1, plain) }},
	{"two handshakes", func(d *dialogue) { d.shakeAt(1, plain); d.shake(plain) }},
	{"versions asked for twice", func(d *dialogue) { d.askVersions(); d.note(secondGreeting); d.askVersions() }},
	{unfinishedLogin, func(d *dialogue) { d.shakeAt(1, plain); d.askVersions() }},
	{"a token after the login", func(d *dialogue) { d.logInAgain("alice", plain); d.sendToken("\x00bob\x00" + password) }},
	{"a second login", func(d *dialogue) {
		mechanism := pick(d.sequence, plain, scramMechanisms[0].name, scramMechanisms[1].name)
		d.logInAgain("alice", mechanism)
		d.logInAgain("alice", mechanism)
	}},
	{"a second login as another user", func(d *dialogue) { d.logInAgain("alice", plain); d.logInAgain("bob", plain) }},
	{otherMechanism, func(d *dialogue) {
		d.logInAgain("alice", plain)
		if m := scramMechanisms[0]; d.shakeAt(1, m.name) {
			d.proveBySCRAM(m, "alice", attempt{trait: otherMechanism})
		}
	}},
}

// converse ends by asking what the client may do. A broker that has refused it must have closed the connection.
func (s *sequence) converse(t trait, talk func(*dialogue)) {
	d := &dialogue{sequence: s}
	for i, side := range s.sides() {
		d.conns[i] = side.broker.open(firstHost, side.broker.saslAddr)
		defer d.conns[i].close()
	}
	s.noting(t, func() {
		if talk(d); d.went[0] == d.went[1] {
			d.say(&kmsg.DescribeClusterRequest{IncludeClusterAuthorizedOperations: true})
		}
	})
}

// say reports whether both brokers went along.
func (d *dialogue) say(req kmsg.Request) bool {
	var outcomes [2]outcome
	for i, c := range d.conns {
		outcomes[i].resp, outcomes[i].err = c.roundTrip(harnessClient, req)
	}
	return d.agree(req, outcomes)
}

func (d *dialogue) agree(req kmsg.Request, outcomes [2]outcome) bool {
	kafka, millrace := d.kafka.tree(outcomes[0]), d.millrace.tree(outcomes[1])
	d.compare(d.begin(req), kafka, millrace)
	code, _ := kafka.part(".ErrorCode")
	other, _ := millrace.part(".ErrorCode")
	d.went = [2]bool{code.text == accepted, other.text == accepted}
	return d.went[0] && d.went[1]
}

func (d *dialogue) askVersions() {
	d.say(&kmsg.ApiVersionsRequest{Version: d.version(kmsg.ApiVersions), ClientSoftwareName: "a-client", ClientSoftwareVersion: "1.0", NodeID: -1})
}

func (d *dialogue) shake(mechanism string) {
	d.shakeAt(d.version(kmsg.SASLHandshake), mechanism)
}

func (d *dialogue) shakeAt(version int16, mechanism string) bool {
	d.bare = version == 0
	return d.say(&kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism})
}

func (d *dialogue) logIn(mechanism, name string, a attempt) {
	if d.oneIn(4) {
		d.askVersions()
	}
	if d.shakeAt(pick[int16](d.sequence, 0, 1, 1), mechanism) {
		d.prove(mechanism, name, a)
	}
}

// logInAgain uses the handshake that a live connection allows.
func (d *dialogue) logInAgain(name, mechanism string) {
	if d.shakeAt(1, mechanism) {
		d.prove(mechanism, name, attempt{token: usualPlain.token})
	}
}

func (d *dialogue) prove(mechanism, name string, a attempt) {
	for _, m := range scramMechanisms {
		if m.name == mechanism {
			d.proveBySCRAM(m, escapeName(name), a)
			return
		}
	}
	d.sendToken(strings.NewReplacer("USER", name, "PASSWORD", password).Replace(a.token))
}

func (d *dialogue) sendToken(token string) {
	d.exchange([2]string{token, token}, func(_ int, reply string) string { return reply })
}

// proveBySCRAM compares the brokers' messages without their nonces and what follows from those.
func (d *dialogue) proveBySCRAM(m scramMechanism, name string, a attempt) {
	header, first := strings.ReplaceAll(cmp.Or(a.header, usualHeader), "USER", name), strings.ReplaceAll(cmp.Or(a.first, usualFirst), "USER", name)
	var lasts, verifiers [2]string
	challenged := d.exchange([2]string{header + first, header + first}, func(i int, challenge string) string {
		nonce, rest, _ := strings.Cut(strings.TrimPrefix(challenge, "r="), ",")
		last := strings.NewReplacer("BINDING", base64.StdEncoding.EncodeToString([]byte(header)), "NONCE", nonce).Replace(cmp.Or(a.last, usualLast))
		messages := first + "," + challenge + "," + last
		lasts[i] = last + strings.NewReplacer("PROOF", m.proof(messages), "WRONG", m.proof("")).Replace(cmp.Or(a.proof, ",PROOF"))
		verifiers[i] = m.verifier(messages)
		if own, ok := strings.CutPrefix(nonce, clientNonce); ok && own != "" {
			return "a longer nonce," + rest
		}
		return challenge
	})
	if challenged {
		d.exchange(lasts, func(i int, reply string) string {
			return strings.Replace(reply, verifiers[i], "the right signature", 1)
		})
	} else if d.went[1] && (a.trait == unknownUser || a.trait == delegationToken || a.trait == otherMechanism) {
		d.wantRefusal(lasts[1])
	}
}

// wantRefusal takes Millrace alone to the end of a login that Kafka has refused a step sooner.
func (d *dialogue) wantRefusal(token string) {
	answer := d.millrace.tree(d.present(d.conns[1], &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(token)}))
	if code, _ := answer.part(".ErrorCode"); code.text != loginFailed && (!d.bare || answer.text != errClosed.Error()) {
		panic(fmt.Errorf("a login with %q, which Kafka refuses, ends in %s", d.lasting, answer))
	}
}

func (d *dialogue) present(c *conn, req *kmsg.SASLAuthenticateRequest) (o outcome) {
	if d.bare {
		o.resp, o.err = c.swap(req.SASLAuthBytes)
	} else {
		o.resp, o.err = c.roundTrip(harnessClient, req)
	}
	return o
}

// exchange sends each broker its token, and compares what read makes of the replies.
func (d *dialogue) exchange(tokens [2]string, read func(side int, reply string) string) bool {
	req := &kmsg.SASLAuthenticateRequest{}
	if d.bare {
		d.note("a bare token")
	} else {
		req.Version = d.version(kmsg.SASLAuthenticate)
	}
	var outcomes [2]outcome
	for i, c := range d.conns {
		req.SASLAuthBytes = []byte(tokens[i])
		outcomes[i] = d.present(c, req)
		if resp, ok := outcomes[i].resp.(*kmsg.SASLAuthenticateResponse); ok && resp.ErrorCode == 0 {
			resp.SASLAuthBytes = []byte(read(i, string(resp.SASLAuthBytes)))
		}
	}
	return d.agree(req, outcomes)
}
