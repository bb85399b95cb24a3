package auth

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"
)

var (
	commonName = asn1.ObjectIdentifier{2, 5, 4, 3}
	unit       = asn1.ObjectIdentifier{2, 5, 4, 11}
	email      = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}
)

func rdn(kind asn1.ObjectIdentifier, value string) pkix.RelativeDistinguishedNameSET {
	return pkix.RelativeDistinguishedNameSET{{Type: kind, Value: value}}
}

func subjectOf(names ...pkix.RelativeDistinguishedNameSET) []byte {
	return must(asn1.Marshal(pkix.RDNSequence(names)))
}

func TestSubjectsAreWrittenAsJavaDoes(t *testing.T) {
	for written, der := range map[string][]byte{
		"CN=alice,OU=b,OU=a":                      subjectOf(rdn(unit, "a"), rdn(unit, "b"), rdn(commonName, "alice")),
		"OU=a,CN=alice":                           subjectOf(rdn(commonName, "alice"), rdn(unit, "a")),
		"CN=a+OU=b":                               subjectOf(append(rdn(commonName, "a"), rdn(unit, "b")...)),
		`CN=\ a\,OU\=b \#\+ż\ ,OU=a`:              subjectOf(rdn(unit, "a"), rdn(commonName, " a,OU=b #+ż ")),
		"1.2.840.113549.1.9.1=#0c03614062,CN=bob": subjectOf(rdn(commonName, "bob"), rdn(email, "a@b")),
	} {
		want(t, "the subject", must(Subject(der)), written)
	}
}

func TestFirstRuleThatMatchesNamesTheUser(t *testing.T) {
	m := must(ParseMapping(`RULE:^CN=(.*?),OU=ServiceUsers.*$/$1/, RULE:^CN=(.*?),OU=(.*?),O=.*$/$1@$2/L,
		RULE:CN=(a)\/(b)/$21\/$3/U, RULE:CN=nobody//, RULE:CN=(?<who>[a-z]+)/${who}x/`))
	for subject, user := range map[string]string{
		"CN=Duke,OU=ServiceUsers,O=Org": "Duke",
		"CN=Duke,OU=SME,O=Org":          "duke@sme",
		"CN=a/b":                        "B1/$3",
		"CN=eve":                        "evex",
	} {
		want(t, subject, must(m.user(subject)), user)
	}
	_, err := m.UserOf(&x509.Certificate{RawSubject: subjectOf(rdn(commonName, "eve"), rdn(unit, "a"))})
	wantErr(t, "a subject that a rule matches in part", err, ErrNoRule)
	_, err = m.user("CN=nobody")
	wantErr(t, "a rule that leaves nothing", err, ErrEmptyName)
	want(t, "the name without rules", must(must(ParseMapping(" ")).user("CN=a")), "CN=a")
}

func TestBadRulesAreRefused(t *testing.T) {
	for _, rules := range []string{"default", "RULE:a/b", "RULE:a/b/X", "RULE:(/b/", "RULE:a)|(b/c/", "RULE:(?=a)a/b/", "DEFAULT DEFAULT"} {
		_, err := ParseMapping(rules)
		want(t, rules+" is refused", err != nil, true)
	}
}
