package controller

import "millrace/coordinator/metadata"

// verdict returns the record that fences or unfences a broker, if it needs one.
func (d *duties) verdict(b metadata.Broker) (_ metadata.Record, cause string) {
	if b.Fenced && !b.Stopping && d.quorum.Health().Fit(b) {
		return &metadata.UnfenceBroker{ID: b.ID, Epoch: b.Epoch}, ""
	}
	if cause = d.quorum.Health().Unfit(b); !b.Fenced && cause != "" {
		return &metadata.FenceBroker{ID: b.ID, Epoch: b.Epoch}, cause
	}
	return nil, ""
}

// verdictDue reports whether any broker is to be fenced or unfenced.
func (d *duties) verdictDue() bool {
	for b := range d.quorum.Image().Brokers() {
		if record, _ := d.verdict(b); record != nil {
			return true
		}
	}
	return false
}

// recordVerdicts begins a failover. The elections follow as each node applies the fence.
func (d *duties) recordVerdicts(b *batch) {
	// A broker that has registered in this batch is in another epoch, and so is spared.
	for broker := range d.quorum.Image().Brokers() {
		record, cause := d.verdict(broker)
		if record == nil || b.plan.Apply(record) != nil {
			continue
		}
		if b.records = append(b.records, record); cause != "" {
			d.logger.Warn("fencing a node", "node", broker.ID, "cause", cause)
		} else {
			d.logger.Info("unfencing a node", "node", broker.ID)
		}
	}
}
