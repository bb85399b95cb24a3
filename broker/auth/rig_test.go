package auth

import (
	"bytes"
	"errors"
	"testing"

	"github.com/xdg-go/scram"

	"millrace/coordinator/access"
)

var scramMechanisms = map[Mechanism]access.Mechanism{ScramSHA256: access.SHA256, ScramSHA512: access.SHA512}

type storedUser struct {
	name      string
	mechanism access.Mechanism
	access.Credential
}

// directory is a Users. Unlike the metadata, it takes credentials of few iterations.
type directory struct {
	key    [32]byte
	stored []storedUser
}

func (d *directory) Credential(user string, mechanism access.Mechanism) (access.Credential, bool) {
	for _, u := range d.stored {
		if u.name == user && u.mechanism == mechanism {
			return u.Credential, true
		}
	}
	return access.Credential{}, false
}

func (d *directory) CredentialLike(_ uint64, mechanism access.Mechanism) (access.Credential, bool) {
	for _, u := range d.stored {
		if u.mechanism == mechanism {
			return u.Credential, true
		}
	}
	return access.Credential{}, false
}

func (d *directory) DecoyKey() [32]byte { return d.key }

// add has the keys made by the other implementation.
func (d *directory) add(name, password string, mechanism Mechanism, salt string, iterations int) *directory {
	keys := must(clientOf(mechanism, name, password, "").GetStoredCredentialsWithError(scram.KeyFactors{Salt: salt, Iters: iterations}))
	credential := access.Credential{Iterations: int32(iterations), Salt: []byte(salt), StoredKey: keys.StoredKey, ServerKey: keys.ServerKey}
	d.stored = append(d.stored, storedUser{name, scramMechanisms[mechanism], credential})
	return d
}

// directoryOf gives one user both credentials.
func directoryOf(name, password string) *directory {
	return new(directory).add(name, password, ScramSHA256, "\x01salt of 256", 2).add(name, password, ScramSHA512, "\x01the salt of 512", 3)
}

func clientOf(mechanism Mechanism, name, password, authzid string) *scram.Client {
	hash := scram.SHA256
	if mechanism == ScramSHA512 {
		hash = scram.SHA512
	}
	return must(hash.NewClientUnprepped(name, password, authzid)).WithMinIterations(1).WithNonceGenerator(func() string { return "clientnonce" })
}

func sameRandom(b []byte) { copy(b, bytes.Repeat([]byte{7}, len(b))) }

// finish gives an exchange a token, and hashes it if that is due.
func finish(e *Exchange, users Users, token string) Progress {
	progress := e.Step(users, []byte(token))
	if progress == Unhashed {
		e.Hash()
		return Decided
	}
	return progress
}

// converse runs a SCRAM login. alter may change the client's nth token on its way.
func converse(t *testing.T, e *Exchange, users Users, client *scram.Client, alter func(n int, token string) string) Result {
	t.Helper()
	talk := client.NewConversation()
	for n := 0; ; n++ {
		token, err := talk.Step(string(e.Reply))
		if err != nil {
			return Result{Err: errors.Join(errClientGaveUp, err)}
		}
		if finish(e, users, alter(n, token)) == Decided {
			break
		}
	}
	if e.Result.Err != nil {
		want(t, "the reply to a failure", string(e.Reply), "")
	} else if _, err := talk.Step(string(e.Reply)); err != nil || !talk.Valid() {
		t.Fatalf("the client does not accept the server's signature: %v", err)
	}
	return e.Result
}

var errClientGaveUp = errors.New("the client gave up")

func unaltered(_ int, token string) string { return token }

func logIn(t *testing.T, users Users, mechanism Mechanism, name, password, authzid string) Result {
	t.Helper()
	e := NewExchange(mechanism, sameRandom)
	if mechanism != Plain {
		return converse(t, e, users, clientOf(mechanism, name, password, authzid), unaltered)
	}
	finish(e, users, authzid+"\x00"+name+"\x00"+password)
	return e.Result
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func wantErr(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
