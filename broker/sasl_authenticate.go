package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func handleSASLAuthenticate(c *call, req *kmsg.SASLAuthenticateRequest) {
	if a := c.conn.login.attempt; a != nil {
		a.step(c, req.SASLAuthBytes)
		return
	}
	resp := kmsg.NewPtrSASLAuthenticateResponse()
	resp.ErrorCode = kerr.IllegalSaslState.Code
	resp.ErrorMessage = new("no login is under way: the connection has logged in already, or its listener has no SASL")
	c.respond(resp)
}
