package controller

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

// SetCredential adds or replaces a user's credential for one mechanism.
type SetCredential struct {
	User  string
	Login metadata.Login
}

func (SetCredential) subject(*metadata.Image) subject { return subject{} }

func (s SetCredential) plan(p *planner) (metadata.Record, *metadata.Error) {
	user := p.User(s.User)
	if len(user.Logins) == 0 && p.UserCount() >= p.most.users {
		return nil, metadata.Errorf(kerr.PolicyViolation, "the cluster has %d users, which is the most", p.most.users)
	}
	return p.setUser(user.With(s.Login)), nil
}

// setUser returns the record that stores u. The first of all brings the decoy key.
func (p *planner) setUser(u metadata.User) *metadata.SetUser {
	r := &metadata.SetUser{User: u}
	if p.DecoyKey() == [32]byte{} {
		p.random(r.DecoyKey[:])
	}
	return r
}

// DeleteCredential removes a user's credential for one mechanism.
type DeleteCredential struct {
	User      string
	Mechanism access.Mechanism
}

func (DeleteCredential) subject(*metadata.Image) subject { return subject{} }

func (d DeleteCredential) plan(p *planner) (metadata.Record, *metadata.Error) {
	if err := metadata.CheckLogin(d.User, d.Mechanism); err != nil {
		return nil, err
	}
	if _, ok := p.Credential(d.User, d.Mechanism); !ok {
		return nil, metadata.Errorf(kerr.ResourceNotFound, "user %.80q has no %v credential", d.User, d.Mechanism)
	}
	return p.setUser(p.User(d.User).Without(d.Mechanism)), nil
}

// HasSuperuser reports whether [Controller.InstallSuperuser] has nothing left to do for a name.
func HasSuperuser(image *metadata.Image, name string) bool {
	return image.ModeChosen() && image.Policy().IsSuperuser(access.UserPrefix+name) && len(image.User(name).Logins) > 0
}

// InstallSuperuser makes a user a superuser, gives it u's logins if it has none, and
// enforces ACLs if acl.mode has never been stored. Any number of nodes may do so at
// once: the first one's logins stay.
//
// It is called on the controller's loop once that is Ready, and tries until the leader
// decides. done runs after the image that shows it is published, and never if the
// controller stops or fails first.
func (c *Controller) InstallSuperuser(u metadata.User, done func(*metadata.Error)) {
	c.chores.insist(done, installSuperuser{u})
}

type installSuperuser struct{ User metadata.User }

func (installSuperuser) subject(*metadata.Image) subject { return subject{} }

func (s installSuperuser) plan(p *planner) (metadata.Record, *metadata.Error) {
	user := p.User(s.User.Name)
	if len(user.Logins) == 0 {
		user = s.User
	}
	switch {
	case HasSuperuser(&p.Image, user.Name):
		return nil, nil
	case access.UserPrefix+user.Name == access.Anonymous:
		return nil, metadata.Errorf(kerr.InvalidConfig, "%s is every client that has not logged in; choose another name", user.Name)
	case len(user.Logins) == 0:
		return nil, metadata.Errorf(kerr.UnacceptableCredential, "user %.80q has no credential, and no password was given", user.Name)
	case user.Name != strings.TrimSpace(user.Name) || strings.Contains(user.Name, ";"):
		return nil, metadata.Errorf(kerr.InvalidConfig, "a superuser's name cannot hold ';', or begin or end with a space")
	}
	values, err := p.withSuperuser(access.UserPrefix + user.Name)
	if err != nil {
		return nil, metadata.Errorf(kerr.InvalidConfig, "%v", err)
	}
	return &metadata.InstallSuperuser{SetUser: *p.setUser(user), Values: values}, nil
}

func (p *planner) withSuperuser(principal string) (settings.Values, error) {
	stored := p.BrokerSettings(metadata.AllBrokers)
	_, superusers := stored.Access()
	if !slices.Contains(superusers, principal) {
		superusers = append(superusers, principal)
	}
	edits := []settings.Edit{{Name: settings.SuperUsers, Value: new(strings.Join(superusers, ";"))}}
	if !p.ModeChosen() {
		edits = append(edits, settings.Edit{Name: settings.ACLMode, Value: new(access.Enforce.String())})
	}
	return settings.Brokers.Edit(stored, edits)
}

// guarding returns only those of values that settings.Guarding or settings.Mirroring lists.
func guarding(values settings.Values) settings.Values {
	values = maps.Clone(values)
	maps.DeleteFunc(values, func(name, _ string) bool {
		return !slices.Contains(settings.Guarding, name) && !slices.Contains(settings.Mirroring, name)
	})
	return values
}
