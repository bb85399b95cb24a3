package controller

import (
	"errors"
	"slices"

	"millrace/coordinator/controller/link"
	"millrace/coordinator/metadata"
	"millrace/netio"
)

// maxTold bounds the records that wait for a leader, and those that wait at it.
const maxTold = 10 * MaxChanges

// Tell passes AlterISR, ReportReplica, MoveReplica and ReportStored records to the leader, from any loop. It
// takes over the records but not the slice. There is no answer and they may be lost, so the
// caller repeats what its image does not come to show.
func (c *Controller) Tell(from *netio.Loop, records ...metadata.Record) {
	records = slices.Clone(records)
	from.Send(c.loop, &netio.Task{Run: func() {
		c.untold = appendTold(c.untold, records)
		c.poke()
	}})
}

// appendTold drops the oldest at the bound, as they are the likeliest to be stale.
func appendTold(waiting, records []metadata.Record) []metadata.Record {
	waiting = append(waiting, records...)
	return waiting[max(0, len(waiting)-maxTold):]
}

func (c *Controller) tellLeader() {
	if len(c.untold) == 0 {
		return
	}
	switch leader := c.quorum.Peer(c.Leader()); {
	case c.leads():
		c.desk.told = appendTold(c.desk.told, c.untold)
	case leader.Live():
		for records := range slices.Chunk(c.untold, MaxChanges) {
			leader.Send(link.Tell, metadata.EncodeRecords(records))
		}
	default:
		return
	}
	c.untold = nil
}

func (c *Controller) receiveTold(body []byte) error {
	records, err := metadata.DecodeRecords(body)
	if err != nil {
		return err
	}
	for _, r := range records {
		switch r.(type) {
		case *metadata.AlterISR, *metadata.ReportReplica, *metadata.MoveReplica, *metadata.ReportStored:
		default:
			return errors.New("a record that no node may tell")
		}
	}
	// If this node has just handed over, the records go on to its successor.
	c.untold = appendTold(c.untold, records)
	return nil
}
