package controller

import "millrace/coordinator/metadata"

// verdict returns the record that fences or unfences a broker, if it needs one.
func (c *Controller) verdict(b metadata.Broker) (_ metadata.Record, cause string) {
	if b.Fenced && !b.Stopping && c.quorum.Health().Fit(b) {
		return &metadata.UnfenceBroker{ID: b.ID, Epoch: b.Epoch}, ""
	}
	if cause = c.quorum.Health().Unfit(b); !b.Fenced && cause != "" {
		return &metadata.FenceBroker{ID: b.ID, Epoch: b.Epoch}, cause
	}
	return nil, ""
}

// verdictDue reports whether any broker is to be fenced or unfenced.
func (c *Controller) verdictDue() bool {
	for b := range c.quorum.Image().Brokers() {
		if record, _ := c.verdict(b); record != nil {
			return true
		}
	}
	return false
}

// recordVerdicts begins a failover. The elections follow as each node applies the fence.
func (c *Controller) recordVerdicts(b *batch) {
	// A broker that has registered in this batch is in another epoch, and so is spared.
	for broker := range c.quorum.Image().Brokers() {
		record, cause := c.verdict(broker)
		if record == nil || b.plan.Apply(record) != nil {
			continue
		}
		if b.records = append(b.records, record); cause != "" {
			c.cfg.Logger.Warn("fencing a node", "node", broker.ID, "cause", cause)
		} else {
			c.cfg.Logger.Info("unfencing a node", "node", broker.ID)
		}
	}
}
