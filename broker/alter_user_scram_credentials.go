package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

// handleAlterUserSCRAMCredentials takes, as Kafka does, one change for each user.
func handleAlterUserSCRAMCredentials(c *call, req *kmsg.AlterUserSCRAMCredentialsRequest) {
	resp := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	users := roundup[string]{denial: c.forbid(kmsg.ACLOperationAlter, access.Cluster), repeated: errRepeatedUser}
	add := func(user string, change controller.Change, refusal *metadata.Error) {
		if users.add(user, change, refusal) {
			resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: user})
		}
	}
	for _, d := range req.Deletions {
		mechanism := access.Mechanism(d.Mechanism)
		add(d.Name, controller.DeleteCredential{User: d.Name, Mechanism: mechanism}, metadata.CheckLogin(d.Name, mechanism))
	}
	for _, u := range req.Upsertions {
		login, refusal := metadata.Login{Mechanism: access.Mechanism(u.Mechanism)}, users.denial
		if refusal == nil {
			login.Credential, refusal = upsertedCredential(u)
		}
		clear(u.SaltedPassword) // It is enough to log in with, so it goes no further than this node.
		add(u.Name, controller.SetCredential{User: u.Name, Login: login}, refusal)
	}
	c.submitSome(users.Request, users.refusals, func(outcomes []controller.Outcome) {
		for i, o := range outcomes {
			resp.Results[i].ErrorCode, resp.Results[i].ErrorMessage = o.Err.Wire()
		}
		c.respond(resp)
	})
}

func upsertedCredential(u kmsg.AlterUserSCRAMCredentialsRequestUpsertion) (c access.Credential, refusal *metadata.Error) {
	mechanism := access.Mechanism(u.Mechanism)
	if refusal := metadata.CheckLogin(u.Name, mechanism); refusal != nil {
		return c, refusal
	}
	if size := mechanism.Hash().Size(); len(u.SaltedPassword) != size {
		return c, metadata.Errorf(kerr.UnacceptableCredential, "a salted password of %v has %d bytes, not %d", mechanism, size, len(u.SaltedPassword))
	}
	c = mechanism.Credential(u.SaltedPassword, u.Salt, u.Iterations)
	if err := mechanism.Check(c); err != nil {
		return c, metadata.Errorf(kerr.UnacceptableCredential, "%v", err)
	}
	return c, nil
}
