package broker

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
	"millrace/netio"
)

// superuserSaltBytes is the 128 bits that are usual for PBKDF2.
const superuserSaltBytes = 16

// A bootstrap puts Config.Superuser into the cluster's metadata, on the control loop.
type bootstrap struct {
	node *Node
	done func(error)

	user    metadata.User
	job     netio.Job
	err     error
	hashing bool
	// abandoned, once set, is called in place of done.
	abandoned func()
}

// start calls done once the node's own image has the superuser, or it cannot be had.
func (b *bootstrap) start(n *Node, done func(error)) {
	b.node, b.done, b.user.Name = n, done, n.cfg.Superuser.Name
	switch image, name := n.image.Load(), b.user.Name; {
	case name == "" || controller.HasSuperuser(image, name):
		done(nil)
	case n.cfg.Superuser.Password == "" || len(image.User(name).Logins) > 0:
		b.submit() // Another node may be just ahead with the password.
	default:
		b.salt()
	}
}

func (b *bootstrap) salt() {
	for _, mechanism := range access.Mechanisms {
		salt := make([]byte, superuserSaltBytes)
		b.node.sys.Random(salt)
		b.user.Logins = append(b.user.Logins, metadata.Login{Mechanism: mechanism, Credential: access.Credential{Salt: salt}})
	}
	b.job, b.hashing = netio.Job{Class: netio.Compute, Work: b.hash, Done: b.hashed}, true
	b.node.control.Go(&b.job)
}

func (b *bootstrap) hash() {
	for i := range b.user.Logins {
		l := &b.user.Logins[i]
		salted, err := l.Mechanism.SaltPassword(b.node.cfg.Superuser.Password, l.Credential.Salt, access.MinIterations)
		l.Credential, b.err = l.Mechanism.Credential(salted, l.Credential.Salt, access.MinIterations), errors.Join(b.err, err)
		clear(salted)
	}
}

func (b *bootstrap) hashed() {
	switch b.hashing = false; {
	case b.abandoned != nil:
		b.abandoned()
	case b.err != nil:
		b.fail(b.err.Error())
	default:
		b.submit()
	}
}

func (b *bootstrap) submit() { b.node.controller.InstallSuperuser(b.user, b.decided) }

func (b *bootstrap) decided(refusal *metadata.Error) {
	switch {
	case b.abandoned != nil:
	case refusal == nil:
		b.report(b.node.image.Load())
		b.done(nil)
	case len(b.user.Logins) == 0 && errors.Is(refusal, kerr.UnacceptableCredential):
		b.fail(refusal.Reason + "; set MILLRACE_SUPERUSER_PASSWORD")
	default:
		b.fail(refusal.Reason)
	}
}

// report says whose password counts: while ACLs were off, anyone could have given the user one.
func (b *bootstrap) report(image *metadata.Image) {
	cfg, password := &b.node.cfg, "kept"
	if stored, _ := image.Credential(b.user.Name, access.SHA256); len(b.user.Logins) > 0 && bytes.Equal(stored.Salt, b.user.Logins[0].Credential.Salt) {
		password = "set"
	}
	cmp.Or(cfg.Audit, cfg.Logger).Info("superuser installed", "audit", "changed", "user", b.user.Name, "password", password,
		"acl.mode", image.Policy().Mode().String())
}

func (b *bootstrap) fail(why string) { b.done(fmt.Errorf("cannot install the superuser: %s", why)) }

// abandon calls then once no job is running. Nothing else is called afterwards, though
// a change that is on its way may still be made.
func (b *bootstrap) abandon(then func()) {
	if b.abandoned = then; !b.hashing {
		then()
	}
}
