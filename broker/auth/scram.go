package auth

import (
	"encoding/base64"
	"fmt"
)

const nonceBytes = 24

// scramState is what lies between SCRAM's two rounds (RFC 5802).
type scramState struct {
	first     clientFirst
	lock      lock
	nonce     string // The client's, and then ours.
	challenge string // The server's first message.
}

func (e *Exchange) challenge(users Users, message string) Progress {
	first, err := parseClientFirst(message)
	if err != nil {
		return e.decide(err)
	}
	locks := e.identify(users, first.name)
	if first.authzid != "" && first.authzid != first.name {
		return e.decide(ErrImpersonation)
	}
	l := locks[0]
	if e.mechanism == ScramSHA512 {
		l = locks[1]
	}
	l.real = l.real && !first.delegated // No delegation token exists.

	var random [nonceBytes]byte
	e.random(random[:])
	nonce := first.nonce + base64.RawURLEncoding.EncodeToString(random[:])
	challenge := fmt.Sprintf("r=%s,s=%s,i=%d", nonce, base64.StdEncoding.EncodeToString(l.Salt), l.Iterations)
	e.scram, e.Reply = scramState{first, l, nonce, challenge}, []byte(challenge)
	return Challenged
}

func (e *Exchange) verifyProof(message string) Progress {
	s := &e.scram
	final, err := parseClientFinal(message)
	switch {
	case err != nil:
		return e.decide(err)
	// Some clients give the bare header here although they sent an authzid. Kafka lets them.
	case final.header != s.first.header && final.header != "n,,":
		return e.decide(malformed("the channel binding is not that of the first message"))
	// librdkafka before 2.6.1 puts its own nonce in front once more.
	case final.nonce != s.nonce && final.nonce != s.first.nonce+s.nonce:
		return e.decide(malformed("the nonce is not the one that was sent"))
	}
	transcript := s.first.bare + "," + s.challenge + "," + final.withoutProof
	if !s.lock.opensWithProof(final.proof, transcript) {
		return e.decide(e.mismatch(s.lock.real))
	}
	e.Reply = base64.StdEncoding.AppendEncode([]byte("v="), s.lock.sign(s.lock.ServerKey, transcript))
	e.Result.Credential = s.lock.mechanism
	return e.decide(nil)
}
