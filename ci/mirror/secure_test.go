package mirror

import (
	"testing"

	"millrace/ci/node"
)

func TestEachSideHasItsOwnAuthorityAndLogin(t *testing.T) {
	t.Parallel()
	source, target := startInRealm(t, 1, node.NewRealm(t)), startInRealm(t, 1, node.NewRealm(t))
	source.create("orders", 2)
	c := newCrew(source)
	c.keep(c.writer("orders", 2).someRecords)
	c.keep(c.teller("orders", 2).someTransaction)
	s := newStorm(newLink(source, target, "orders"), "orders")
	s.round(blow{"the source", source.crash}, blow{"the target", target.crash})
	c.stop()
	s.mustBeIdentical("orders")
	s.run("check")

	wrongPassword, wrongAuthority := *target, *source
	wrongPassword.login.Password, wrongAuthority.login.CAFile = source.login.Password, target.login.CAFile
	newLink(source, &wrongPassword, "orders").mustRefuse([]string{"check"}, "target", "password")
	newLink(&wrongAuthority, target, "orders").mustRefuse([]string{"check"}, "source", "certificate")

	s.run("promote", "--yes")
	newCrew(target).writer("orders", 2).write(1)
}
