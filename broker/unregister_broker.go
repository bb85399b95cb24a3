package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/controller"
)

func handleUnregisterBroker(c *call, req *kmsg.UnregisterBrokerRequest) {
	removal := controller.Request{Changes: []controller.Change{controller.RemoveBroker{ID: req.BrokerID}}}
	c.node.controller.Submit(c.loop(), removal, func(outcomes []controller.Outcome) {
		resp := kmsg.NewPtrUnregisterBrokerResponse()
		resp.ErrorCode, resp.ErrorMessage = outcomes[0].Err.Wire()
		c.respond(resp)
	})
}
