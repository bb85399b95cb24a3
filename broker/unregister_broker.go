package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

func handleUnregisterBroker(c *call, req *kmsg.UnregisterBrokerRequest) {
	removal := controller.Request{Changes: []controller.Change{controller.RemoveBroker{ID: req.BrokerID}}}
	c.submitSome(removal, []*metadata.Error{c.forbid(kmsg.ACLOperationAlter, access.Cluster)}, func(outcomes []controller.Outcome) {
		resp := kmsg.NewPtrUnregisterBrokerResponse()
		resp.ErrorCode, resp.ErrorMessage = outcomes[0].Err.Wire()
		c.respond(resp)
	})
}
