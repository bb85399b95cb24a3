package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/controller"
	"millrace/coordinator/group"
	"millrace/coordinator/metadata"
	"millrace/coordinator/txn"
	"millrace/engine"
)

// handleAddOffsetsToTxn may have to create __consumer_offsets: a producer looks for
// the group's coordinator only afterwards.
func handleAddOffsetsToTxn(c *call, req *kmsg.AddOffsetsToTxnRequest) {
	if err := c.denyTransactionalCommit(req.TransactionalID, req.Group); err != nil {
		c.respond(&kmsg.AddOffsetsToTxnResponse{ErrorCode: err.Code})
		return
	}
	image := c.image()
	if image.Topic(metadata.OffsetsTopic) != nil {
		addOffsets(c, req)
		return
	}
	creation := controller.Request{Changes: []controller.Change{c.node.controller.CreateOffsetsTopic(image)}}
	c.node.controller.Submit(c.loop(), creation, func([]controller.Outcome) { addOffsets(c, req) })
}

func addOffsets(c *call, req *kmsg.AddOffsetsToTxnRequest) {
	respond := func(err *kerr.Error) {
		c.respond(&kmsg.AddOffsetsToTxnResponse{ErrorCode: txnCode(err, req.Version >= addFencedSince)})
	}
	t := c.image().Topic(metadata.OffsetsTopic)
	if t == nil {
		respond(kerr.CoordinatorNotAvailable)
		return
	}
	home := txn.Partition{ID: engine.LogID{Topic: t.ID, Partition: group.PartitionOf(req.Group, len(t.Partitions))}, Topic: t.Name}
	addToTransaction(c, req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, []txn.Partition{home}, respond)
}
