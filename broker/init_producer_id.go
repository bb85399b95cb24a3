package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/metadata"
)

// handleInitProducerID gives an idempotent producer a new id, also when it names
// an old one.
func handleInitProducerID(c *call, req *kmsg.InitProducerIDRequest) {
	halfNamed := req.Version >= 3 && (req.ProducerID == -1) != (req.ProducerEpoch == -1)
	switch {
	case halfNamed || req.TransactionalID != nil && *req.TransactionalID == "":
		c.respond(noProducerID(kerr.InvalidRequest))
	case req.TransactionalID != nil:
		c.respond(noProducerID(kerr.CoordinatorNotAvailable))
	default:
		c.node.controller.NewProducerID(c.loop(), func(id int64, err *metadata.Error) {
			if err != nil {
				c.respond(noProducerID(producerIDRefusal(err.Kind)))
				return
			}
			c.respond(&kmsg.InitProducerIDResponse{ProducerID: id})
		})
	}
}

// producerIDRefusal words the lack of a controller as Kafka does. Older producers give
// up for good on any other error.
func producerIDRefusal(cause *kerr.Error) *kerr.Error {
	if cause == kerr.NotController || cause == kerr.RequestTimedOut || cause == kerr.StaleBrokerEpoch {
		return kerr.CoordinatorLoadInProgress
	}
	return cause
}

func noProducerID(cause *kerr.Error) kmsg.Response {
	return &kmsg.InitProducerIDResponse{ErrorCode: cause.Code, ProducerID: -1, ProducerEpoch: -1}
}
