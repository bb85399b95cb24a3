package broker

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

// It is refused under either mode, and must not slip between the two.
func TestRequestForRulesIsRefusedIfTheyAreTurnedOnWhileItIsRead(t *testing.T) {
	before := metadata.Empty()
	after := before.Edit()
	enforce := settings.Values{settings.ACLMode: "enforce", settings.SuperUsers: "User:root"}
	if err := after.Apply(&metadata.SetBrokerSettings{Node: metadata.AllBrokers, Values: enforce}); err != nil {
		t.Fatal(err)
	}
	c := &call{node: new(Node), conn: new(conn), policy: before.Policy()}
	c.node.image.Store(after.Freeze())
	if got := c.forbidACLs(kmsg.ACLOperationAlter); got != errNoACLs {
		t.Errorf("got %v, want %v", got, errNoACLs)
	}
}
