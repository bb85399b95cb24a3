package auth

import (
	"errors"

	"millrace/coordinator/access"
)

// A Mechanism is a SASL mechanism, by its name on the wire.
type Mechanism string

// The mechanisms that an Exchange speaks.
const (
	Plain       Mechanism = "PLAIN"
	ScramSHA256 Mechanism = "SCRAM-SHA-256"
	ScramSHA512 Mechanism = "SCRAM-SHA-512"
)

// Users is the stored credentials. A metadata image is one.
type Users interface {
	Credential(user string, mechanism access.Mechanism) (access.Credential, bool)
	CredentialLike(pick uint64, mechanism access.Mechanism) (access.Credential, bool)
	DecoyKey() [32]byte
}

// Why logins fail. These are for the audit log: a client must not be able to tell
// ErrUnknownUser, ErrNoCredential and ErrWrongPassword apart.
var (
	ErrUnknownUser   = errors.New("no such user")
	ErrNoCredential  = errors.New("the user has no credential for this mechanism")
	ErrWrongPassword = errors.New("wrong password")
	ErrMalformed     = errors.New("malformed SASL message")
	ErrImpersonation = errors.New("the authorization id is not the user's name")
)

// Progress is what an Exchange needs next.
type Progress uint8

const (
	// Challenged means that Reply is to be sent, and the client's answer given to Step.
	Challenged Progress = iota
	// Unhashed means that Hash is to be run, off the loop. That decides the exchange.
	Unhashed
	// Decided means that Result is final. If it is a success, Reply is to be sent.
	Decided
)

// A Result is how an Exchange has ended.
type Result struct {
	// User is the name that the client gave. Unless it Exists, it may be a password.
	User   string
	Exists bool
	// Credential is the one that let the user in.
	Credential access.Mechanism
	Err        error
}

// An Exchange is the server's half of one SASL login. It keeps no token that it is given.
type Exchange struct {
	Reply  []byte
	Result Result

	mechanism Mechanism
	random    func([]byte)
	steps     int
	scram     scramState
	plain     plainState
}

var errUnfinished = errors.New("the login was not finished")

// NewExchange starts a login by one of the three mechanisms. Nonces come from random.
func NewExchange(mechanism Mechanism, random func([]byte)) *Exchange {
	return &Exchange{mechanism: mechanism, random: random, Result: Result{Err: errUnfinished}}
}

// Step takes the client's next token. It is cheap enough for a loop.
func (e *Exchange) Step(users Users, token []byte) Progress {
	challenged := e.scram.challenge != ""
	e.Reply = nil
	e.steps++
	switch {
	case e.steps == 1 && e.mechanism == Plain:
		return e.takePassword(users, string(token))
	case e.steps == 1:
		return e.challenge(users, string(token))
	case e.steps == 2 && challenged:
		return e.verifyProof(string(token))
	}
	return e.decide(malformed("a token after the last"))
}

func (e *Exchange) decide(err error) Progress {
	e.Result.Err, e.scram, e.plain = err, scramState{}, plainState{}
	return Decided
}

// identify notes the name that the client gave, and looks up what its password must match.
func (e *Exchange) identify(users Users, name string) (locks [2]lock) {
	locks = [2]lock{lockOf(users, name, access.SHA256), lockOf(users, name, access.SHA512)}
	e.Result.User, e.Result.Exists = name, locks[0].real || locks[1].real
	return locks
}

// mismatch says why a password did not open a lock.
func (e *Exchange) mismatch(stored bool) error {
	switch {
	case stored:
		return ErrWrongPassword
	case e.Result.Exists:
		return ErrNoCredential
	}
	return ErrUnknownUser
}

// malformed is an ErrMalformed with the fault in words of ours, never the client's.
type malformed string

func (m malformed) Error() string { return ErrMalformed.Error() + ": " + string(m) }
func (m malformed) Unwrap() error { return ErrMalformed }
