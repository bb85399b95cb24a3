package controller

import "millrace/coordinator/metadata"

// RemoveBroker takes a node that holds no replica out of the cluster.
type RemoveBroker struct{ ID int32 }

func (RemoveBroker) subject(*metadata.Image) subject { return subject{} }

func (r RemoveBroker) plan(*planner) (metadata.Record, *metadata.Error) {
	return &metadata.UnregisterBroker{ID: r.ID}, nil
}

// FinalizeFormat ends a rolling upgrade. Binaries that lack Version cannot run in
// the cluster afterwards.
type FinalizeFormat struct{ Version int16 }

func (FinalizeFormat) subject(*metadata.Image) subject { return subject{} }

func (f FinalizeFormat) plan(p *planner) (metadata.Record, *metadata.Error) {
	if f.Version == p.Format() {
		return nil, nil
	}
	return &metadata.FinalizeFormat{Version: f.Version}, nil
}
