package auth

import (
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

var escapeName = strings.NewReplacer(",", "=2C", "=", "=3D").Replace

func FuzzPlain(f *testing.F) {
	for _, seed := range []string{"\x00alice\x00pencil", "alice\x00alice\x00pencil", "root\x00alice\x00pencil", "\x00alice\x00pencil\x00", "\x00\x00", ""} {
		f.Add(seed)
	}
	users := directoryOf("alice", "pencil")
	f.Fuzz(func(t *testing.T, message string) {
		authzid, name, password, err := parsePlain(message)
		if err == nil {
			want(t, "the fields, joined", authzid+"\x00"+name+"\x00"+password, message)
			want(t, "a field is empty or has a NUL", name == "" || password == "" || strings.Contains(authzid+name+password, "\x00"), false)
		}
		e := NewExchange(Plain, sameRandom)
		want(t, "the progress", finish(e, users, message), Decided)
		want(t, "it is malformed", errors.Is(e.Result.Err, ErrMalformed), err != nil)
		want(t, "it logs in", e.Result.Err == nil, strings.TrimPrefix(message, "alice") == "\x00alice\x00pencil")
		want(t, "the password that is kept", e.plain.password, "")
	})
}

func FuzzClientFirst(f *testing.F) {
	for _, seed := range []string{"n,,n=user,r=abc", "y,a=a=2Cb,n=a=3D2C,r=x,tokenauth=true", "p=x,,n=a,r=b", "n,,m=x,n=a,r=b", "n,,n==,r=", ",,,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message string) {
		m, err := parseClientFirst(message)
		if err != nil {
			wantErr(t, "the refusal", err, ErrMalformed)
			return
		}
		want(t, "the two parts, joined", m.header+m.bare, message)
		authzid := ""
		if m.authzid != "" {
			authzid = "a=" + escapeName(m.authzid)
		}
		want(t, "the header", m.header, message[:1]+","+authzid+",")
		want(t, "the name and nonce lead the rest", strings.HasPrefix(m.bare+",", "n="+escapeName(m.name)+",r="+m.nonce+","), true)
		want(t, "the name is text", m.name != "" && utf8.ValidString(m.name) && !strings.Contains(m.name, "\x00"), true)
		want(t, "the nonce can be sent back", m.nonce != "" && !strings.ContainsFunc(m.nonce, func(r rune) bool { return r < '!' || r > '~' || r == ',' }), true)
	})
}

func FuzzClientFinal(f *testing.F) {
	for _, seed := range []string{"c=biws,r=abc,p=AAAA", "c=eSws,r=,x=y,p=", "c=biws,r=abc,p=AA,p=AA==", "c=,r=a,m=1,p=", ",,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message string) {
		m, err := parseClientFinal(message)
		if err != nil {
			wantErr(t, "the refusal", err, ErrMalformed)
			return
		}
		proof, found := strings.CutPrefix(message, m.withoutProof+",p=")
		want(t, "all but the proof is signed", found, true)
		want(t, "the proof", string(m.proof), string(must(base64.StdEncoding.DecodeString(proof))))
		binding, rest, _ := strings.Cut(m.withoutProof, ",")
		want(t, "the header", m.header, string(must(base64.StdEncoding.DecodeString(binding[len("c="):]))))
		want(t, "the nonce follows it", strings.HasPrefix(rest+",", "r="+m.nonce+","), true)
	})
}

// Whatever is sent, a stranger is not let in, and sees the same steps whether or not the user exists.
func FuzzScramStranger(f *testing.F) {
	nonce := "abc" + strings.Repeat("BwcH", 8)
	for _, final := range []string{"c=biws,r=" + nonce + ",p=" + strings.Repeat("A", 43) + "=", "c=biws,r=abc" + nonce + ",p=", "n,,n=alice,r=abc"} {
		f.Add(false, "n,,n=alice,r=abc", final, "")
		f.Add(true, "n,a=alice,n=alice,r=abc,tokenauth=true", final, final)
	}
	with, without := directoryOf("alice", "pencil"), directoryOf("somebody else", "pencil")
	f.Fuzz(func(t *testing.T, long bool, first, second, third string) {
		mechanism := map[bool]Mechanism{false: ScramSHA256, true: ScramSHA512}[long]
		a, b := NewExchange(mechanism, sameRandom), NewExchange(mechanism, sameRandom)
		for i, token := range []string{first, second, third} {
			progress := finish(a, with, token)
			want(t, "the progress without the user", finish(b, without, token), progress)
			want(t, "the reply's size without the user", len(b.Reply), len(a.Reply))
			want(t, "it is malformed without the user", errors.Is(b.Result.Err, ErrMalformed), errors.Is(a.Result.Err, ErrMalformed))
			want(t, "it is let in", a.Result.Err == nil || b.Result.Err == nil, false)
			want(t, "a later token is challenged", i > 0 && progress == Challenged, false)
		}
	})
}

// Another implementation logs in with any name and password, unless what it signed is changed on the way.
func FuzzScramExchange(f *testing.F) {
	f.Add(false, "alice", "pencil", false, uint16(0), byte(0))
	f.Add(true, "a,b=c", "p\x00", false, uint16(5), byte(1))
	f.Add(true, "名", "x", true, uint16(60), byte(4))
	f.Fuzz(func(t *testing.T, long bool, name, password string, inFinal bool, at uint16, flip byte) {
		if name == "" || !utf8.ValidString(name) || strings.Contains(name, "\x00") {
			t.Skip()
		}
		mechanism := map[bool]Mechanism{false: ScramSHA256, true: ScramSHA512}[long]
		changed := false
		alter := func(n int, token string) string {
			if inFinal != (n == 1) {
				return token
			}
			sent := []byte(token)
			sent[int(at)%len(sent)] ^= flip
			changed = meaning(string(sent)) != meaning(token)
			return string(sent)
		}
		result := converse(t, NewExchange(mechanism, sameRandom), directoryOf(name, password), clientOf(mechanism, name, password, ""), alter)
		want(t, "it logs in", result.Err == nil, !changed)
		want(t, "it is taken for another", result.Err == nil && result.User != name, false)
	})
}

// meaning leaves out what no proof covers: the flag for channel binding, which is not
// offered, and the spare bits of the proof's own base64.
func meaning(token string) string {
	if signed, proof, found := strings.Cut(token, ",p="); found {
		decoded, err := base64.StdEncoding.DecodeString(proof)
		if err == nil {
			return signed + ",p:" + string(decoded)
		}
	}
	if bare, found := strings.CutPrefix(token, "y,"); found {
		return "n," + bare
	}
	return token
}

func FuzzMapping(f *testing.F) {
	f.Add(`RULE:^CN=(.*?),OU=ServiceUsers.*$/$1/L, DEFAULT`, "CN=Duke,OU=ServiceUsers,O=Org")
	f.Add(`RULE:(?<n>a)\/(b)/${n}\$$21$/U`, "a/b")
	f.Add(`RULE:a)|(b//,,RULE:///`, "b")
	f.Fuzz(func(t *testing.T, rules, subject string) {
		m, err := ParseMapping(rules)
		if err != nil {
			return
		}
		name, err := m.user(subject)
		want(t, "it gives a name or an error", name != "", err == nil)
		// A later rule is tried only if no earlier one matches.
		if rules = strings.TrimSpace(rules); rules != "" {
			longer, longerErr := must(ParseMapping(rules + ",DEFAULT")).user(subject)
			if errors.Is(err, ErrNoRule) {
				want(t, "the name by DEFAULT", longer, subject)
			} else {
				want(t, "the name with a rule added", longer, name)
				wantErr(t, "the error with a rule added", longerErr, err)
			}
		}
	})
}

// No value in a certificate can pass for another value, or for further attributes.
func FuzzSubject(f *testing.F) {
	f.Add("alice,OU=admins", []byte{0x30, 0})
	f.Add(` #a\+"b" `+"\x00", subjectOf(rdn(commonName, "a")))
	f.Fuzz(func(t *testing.T, value string, der []byte) {
		if subject, err := Subject(der); err == nil {
			want(t, "the subject is text", utf8.ValidString(subject) && !strings.Contains(subject, "\x00"), true)
		}
		if !utf8.ValidString(value) {
			return
		}
		var read strings.Builder
		for rest := strings.TrimPrefix(must(Subject(subjectOf(rdn(commonName, value)))), "CN="); rest != ""; rest = rest[1:] {
			switch {
			case strings.HasPrefix(rest, `\00`):
				rest = "\x00" + rest[3:]
			case rest[0] == '\\':
				rest = rest[1:]
			case strings.ContainsRune(",+=", rune(rest[0])):
				t.Fatalf("%q is not escaped", rest[0])
			}
			read.WriteByte(rest[0])
		}
		want(t, "the value, read back", read.String(), value)
	})
}
