package metadata

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/coordinator/settings"
)

// A User can log in with a password.
type User struct {
	Name string
	// Logins has one for each of the user's mechanisms, in their order.
	Logins []Login

	since uint64 // Its number among all the users that there have been.
}

// A Login is a credential and its mechanism.
type Login struct {
	Mechanism  access.Mechanism
	Credential access.Credential
}

// User returns the user with a name. One that does not exist has no logins.
func (m *Image) User(name string) User {
	u, _ := m.users.Get(User{Name: name})
	u.Name = name
	return u
}

// UserSince tells a user from any other that had or will have its name. The number
// stays the same for as long as the user has some credential.
func (m *Image) UserSince(name string) (uint64, bool) {
	u, ok := m.users.Get(User{Name: name})
	return u.since, ok
}

// Users yields those that have a credential, in order of name.
func (m *Image) Users() iter.Seq[User] { return ascending(m.users) }

// UserCount is their number.
func (m *Image) UserCount() int { return m.users.Len() }

// Credential returns what checks a user's password by one mechanism.
func (m *Image) Credential(user string, mechanism access.Mechanism) (access.Credential, bool) {
	for _, l := range m.User(user).Logins {
		if l.Mechanism == mechanism {
			return l.Credential, true
		}
	}
	return access.Credential{}, false
}

// With returns u with l in place of any login of the same mechanism.
func (u User) With(l Login) User {
	u = u.Without(l.Mechanism)
	u.Logins = append(u.Logins, l)
	slices.SortFunc(u.Logins, func(a, b Login) int { return cmp.Compare(a.Mechanism, b.Mechanism) })
	return u
}

// Without returns u with no login of a mechanism.
func (u User) Without(mechanism access.Mechanism) User {
	u.Logins = slices.DeleteFunc(slices.Clone(u.Logins), func(l Login) bool { return l.Mechanism == mechanism })
	return u
}

// DecoyKey is a random secret that every node has, from which the answers to an unknown
// user are made. It is zero until the first credential is stored, and then never changes.
func (m *Image) DecoyKey() [32]byte { return m.decoyKey }

// A likeness is a credential's place on its mechanism's ring.
type likeness struct {
	mechanism access.Mechanism
	place     uint64
	user      string
}

func (a likeness) less(b likeness) bool {
	return cmp.Or(cmp.Compare(a.mechanism, b.mechanism), cmp.Compare(a.place, b.place), strings.Compare(a.user, b.user)) < 0
}

func (m *Image) likenessOf(user string, mechanism access.Mechanism) likeness {
	sum := sha256.Sum256(append(m.decoyKey[:], user...))
	return likeness{mechanism, binary.BigEndian.Uint64(sum[:]), user}
}

// CredentialLike returns some real credential for a decoy to imitate: the next on a
// ring from pick, which is a hash. So adding or removing a user moves few picks, and
// a decoy seldom gives itself away by changing.
func (m *Image) CredentialLike(pick uint64, mechanism access.Mechanism) (c access.Credential, found bool) {
	for _, place := range [...]uint64{pick, 0} {
		m.ring.AscendGreaterOrEqual(likeness{mechanism: mechanism, place: place}, func(l likeness) bool {
			if l.mechanism == mechanism {
				c, found = m.Credential(l.user, mechanism)
			}
			return false
		})
		if found {
			break
		}
	}
	return c, found
}

// SetUser replaces all of a user's logins. With none, the user is gone.
type SetUser struct {
	User User
	// DecoyKey becomes the image's, if that has none yet.
	DecoyKey [32]byte
}

// Format keeps the decoy key from whatever prints a record by mistake.
func (r SetUser) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "the logins of user %.249q", r.User.Name)
}

func (r *SetUser) fields(c *codec) {
	userFields(c, &r.User)
	c.fixed(r.DecoyKey[:])
}

func userFields(c *codec, u *User) {
	c.text(&u.Name)
	list(c, &u.Logins, func(c *codec, l *Login) {
		number(c, &l.Mechanism)
		number(c, &l.Credential.Iterations)
		c.bytes(&l.Credential.Salt)
		c.bytes(&l.Credential.StoredKey)
		c.bytes(&l.Credential.ServerKey)
	})
}

func (r *SetUser) apply(d *Draft) *Error {
	if err := r.User.check(); err != nil {
		return err
	}
	if d.decoyKey == [32]byte{} && d.users.Len() == 0 {
		d.decoyKey = r.DecoyKey
	}
	u := r.User
	if u.since, _ = d.UserSince(u.Name); u.since == 0 {
		d.lastUser++
		u.since = d.lastUser
	}
	d.putUser(u)
	return nil
}

func (d *Draft) putUser(u User) {
	old, _ := d.users.Delete(u)
	for _, l := range old.Logins {
		d.ring.Delete(d.likenessOf(old.Name, l.Mechanism))
	}
	for _, l := range u.Logins {
		d.ring.ReplaceOrInsert(d.likenessOf(u.Name, l.Mechanism))
	}
	if len(u.Logins) > 0 {
		d.users.ReplaceOrInsert(u)
	}
}

// CheckLogin returns why no user can have this name and mechanism, or nil.
func CheckLogin(user string, mechanism access.Mechanism) *Error {
	switch {
	case user == "" || len(access.UserPrefix+user) > access.MaxNameBytes:
		return Errorf(kerr.UnacceptableCredential, "a user's name has 1 to %d bytes", access.MaxNameBytes-len(access.UserPrefix))
	case !mechanism.Known():
		return Errorf(kerr.UnsupportedSaslMechanism, "there is no SCRAM mechanism %d", int8(mechanism))
	}
	return nil
}

func (u User) check() *Error {
	for i, l := range u.Logins {
		if err := CheckLogin(u.Name, l.Mechanism); err != nil {
			return err
		}
		if i > 0 && u.Logins[i-1].Mechanism >= l.Mechanism {
			return Errorf(kerr.DuplicateResource, "a user has one credential for each mechanism, in order")
		}
		if err := l.Mechanism.Check(l.Credential); err != nil {
			return Errorf(kerr.UnacceptableCredential, "%v", err)
		}
	}
	return nil
}

// InstallSuperuser is SetUser and SetBrokerSettings for AllBrokers, both or neither:
// ACLs must not come into force without the login that can manage them.
type InstallSuperuser struct {
	SetUser
	Values settings.Values
}

func (r *InstallSuperuser) fields(c *codec) {
	r.SetUser.fields(c)
	c.values(&r.Values)
}

func (r *InstallSuperuser) apply(d *Draft) *Error {
	if err := r.SetUser.apply(d); err != nil {
		return err
	}
	d.putBrokerSettings(AllBrokers, r.Values)
	return nil
}
