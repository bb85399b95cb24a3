package auth

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/xdg-go/scram"

	"millrace/coordinator/access"
)

var mechanisms = []Mechanism{Plain, ScramSHA256, ScramSHA512}

func TestExampleOfRFC7677(t *testing.T) {
	const (
		nonce     = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
		challenge = "r=" + nonce + ",s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096"
	)
	salt := must(base64.StdEncoding.DecodeString("W22ZaJ0SNY7soEsUEjb6gQ=="))
	credential := access.SHA256.Credential(must(access.SHA256.SaltPassword("pencil", salt, 4096)), salt, 4096)
	users := &directory{stored: []storedUser{{"user", access.SHA256, credential}}}

	e := NewExchange(ScramSHA256, sameRandom)
	want(t, "the first step", finish(e, users, "n,,n=user,r=rOprNGfwEbeRWgbNEkqO"), Challenged)
	// The example's nonce has characters that ours never do.
	want(t, "the challenge", strings.Replace(string(e.Reply), e.scram.nonce, nonce, 1), challenge)
	e.scram.nonce, e.scram.challenge = nonce, challenge

	finish(e, users, "c=biws,r="+nonce+",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=")
	want(t, "the result", e.Result, Result{User: "user", Exists: true, Credential: access.SHA256})
	want(t, "the signature", string(e.Reply), "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=")
}

func TestOnlyTheRightPasswordLogsIn(t *testing.T) {
	for _, mechanism := range mechanisms {
		for _, name := range []string{"alice", "a,b=c=2C", "żółć 名", "\u00adI\u2168"} {
			const password = "pen,cil= \u00ad" // SASLprep would drop the last.
			users := directoryOf(name, password)
			for _, tc := range []struct {
				name, password, authzid string
				want                    error
			}{
				{name, password, "", nil},
				{name, password, name, nil},
				{name, password, "root", ErrImpersonation},
				{name, "pen,cil= ", "", ErrWrongPassword},
				{name + "x", password, "", ErrUnknownUser},
			} {
				result := logIn(t, users, mechanism, tc.name, tc.password, tc.authzid)
				wantErr(t, fmt.Sprint(mechanism, tc), result.Err, tc.want)
				want(t, "the user", result.User, tc.name)
				want(t, "the user exists", result.Exists, tc.name == name)
			}
		}
	}
}

func TestPlainTakesEitherCredentialAndScramOnlyItsOwn(t *testing.T) {
	for has, lacks := range map[Mechanism]Mechanism{ScramSHA256: ScramSHA512, ScramSHA512: ScramSHA256} {
		users := new(directory).add("alice", "pencil", has, "salt", 2)
		want(t, "PLAIN", logIn(t, users, Plain, "alice", "pencil", ""), Result{User: "alice", Exists: true, Credential: scramMechanisms[has]})
		wantErr(t, "the other SCRAM", logIn(t, users, lacks, "alice", "pencil", "").Err, ErrNoCredential)
	}
}

func TestMalformedMessagesAreRefusedInOurOwnWords(t *testing.T) {
	users := directoryOf("alice", "pencil")
	nonce := "r=SECRET" + strings.Repeat("BwcH", 8)
	const first = "n,,n=alice,r=SECRET"
	for mechanism, stories := range map[Mechanism][][]string{
		Plain: {{""}, {"SECRET"}, {"alice\x00SECRET"}, {"\x00\x00SECRET"}, {"\x00SECRET\x00"}, {"\x00alice\x00SECRET\x00"}, {"\x00alice\x00pencil", "SECRET"}},
		ScramSHA256: {
			{""}, {"\x00alice\x00SECRET"}, {"p=tls-unique,,n=alice,r=SECRET"}, {"n,SECRET,n=alice,r=x"}, {"n,,m=SECRET,n=alice,r=x"},
			{"n,,n=,r=SECRET"}, {"n,,n=SECRET=2,r=x"}, {"n,,n=SECRET\xff,r=x"}, {"n,,n=SECRET\x00,r=x"}, {"n,,n=SECRET,r="},
			{"n,,n=alice,r=SECRET\n"}, {"n,,n=alice,r=x,SECRET"}, {"n,,n=alice,r=x,m=SECRET"},
			{first, first}, {first, "c=biws," + nonce}, {first, "c=biws,r=SECRET,p=AAAA"}, {first, "c=eSws," + nonce + ",p=AAAA"},
			{first, "c=SECRET!," + nonce + ",p=AAAA"}, {first, "c=biws," + nonce + ",p=SECRET!"}, {first, "c=biws," + nonce + ",SECRET,p=AAAA"},
		},
	} {
		for _, tokens := range stories {
			e := NewExchange(mechanism, sameRandom)
			for _, token := range tokens {
				finish(e, users, token)
			}
			wantErr(t, fmt.Sprintf("%q", tokens), e.Result.Err, ErrMalformed)
			want(t, "the error quotes the client", strings.Contains(e.Result.Err.Error(), "SECRET"), false)
		}
	}
}

// signed is the last message of a client that words it in its own way.
func signed(first, challenge, withoutProof string) string {
	l := lock{mechanism: access.SHA256}
	key := l.sign(must(access.SHA256.SaltPassword("pencil", []byte("salt"), 2)), "Client Key")
	stored := scram.SHA256()
	stored.Write(key)
	for i, b := range l.sign(stored.Sum(nil), strings.SplitN(first, ",", 3)[2]+","+challenge+","+withoutProof) {
		key[i] ^= b
	}
	return withoutProof + ",p=" + base64.StdEncoding.EncodeToString(key)
}

func TestHabitsOfKafkasClients(t *testing.T) {
	users := new(directory).add("alice", "pencil", ScramSHA256, "salt", 2)
	for name, tc := range map[string]struct {
		first, final string
		want         error
	}{
		"its own nonce twice":         {"n,,n=alice,r=abc", "c=biws,r=abc%s", nil},
		"a binding without authzid":   {"n,a=alice,n=alice,r=abc", "c=biws,r=%s", nil},
		"able to bind channels":       {"y,,n=alice,r=abc", "c=eSws,r=%s", nil},
		"extensions":                  {"n,,n=alice,r=abc,tokenauth=false", "c=biws,r=%s,x=y", nil},
		"a delegation token's holder": {"n,,n=alice,r=abc,tokenauth=true", "c=biws,r=%s", ErrNoCredential},
	} {
		e := NewExchange(ScramSHA256, sameRandom)
		finish(e, users, tc.first)
		finish(e, users, signed(tc.first, string(e.Reply), fmt.Sprintf(tc.final, e.scram.nonce)))
		wantErr(t, name, e.Result.Err, tc.want)
	}
}

func TestRecordedLoginCannotBeReplayed(t *testing.T) {
	users := directoryOf("alice", "pencil")
	var tokens []string
	record := func(_ int, token string) string {
		tokens = append(tokens, token)
		return token
	}
	wantErr(t, "the login", converse(t, NewExchange(ScramSHA512, sameRandom), users, clientOf(ScramSHA512, "alice", "pencil", ""), record).Err, nil)

	e := NewExchange(ScramSHA512, func(b []byte) { b[0] = 1 })
	finish(e, users, tokens[0])
	finish(e, users, tokens[1])
	wantErr(t, "its replay", e.Result.Err, ErrMalformed)
}

func TestDecoysLookLikeTheRealCredentials(t *testing.T) {
	for salt, shape := range map[string]string{
		"1bq5kp0nvx7zr2m8c4ty6wd9hj": `^1[0-9a-z]{25}$`, // Kafka's tools.
		"bq5kp0nvx7zr2m8c4ty6wd9hj":  `^[1-9a-z][0-9a-z]{24}$`,
		"00ff17c0de5a17ed":           `^[0-9a-f]{16}$`,
		"W22ZaJ0SNY7so/sUEjb6gQ==":   `^[\w+/]{22}==$`,
		"\x00\xff sixteen bytes\x80": `[^ -~]`,
	} {
		users := new(directory).add("alice", "pencil", ScramSHA256, salt, 5)
		seen := map[string]bool{salt: true}
		for i := range 20 {
			name := fmt.Sprint("nobody", i)
			d := decoy(users, name, access.SHA256)
			if len(d.Salt) != len(salt) || d.Iterations != 5 || !regexp.MustCompile(shape).Match(d.Salt) || seen[string(d.Salt)] {
				t.Fatalf("the decoy for %q has the salt %q and %d iterations", salt, d.Salt, d.Iterations)
			}
			seen[string(d.Salt)] = true
			want(t, "it is the same again", bytes.Equal(decoy(users, name, access.SHA256).Salt, d.Salt), true)
			elsewhere := &directory{key: [32]byte{1}, stored: users.stored}
			want(t, "it can be guessed without the key", bytes.Equal(decoy(elsewhere, name, access.SHA256).Salt, d.Salt), false)
		}
	}
}
