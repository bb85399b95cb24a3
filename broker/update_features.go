package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

// formatFeature is the cluster's format version, as a feature of KIP-584.
const formatFeature = "millrace.format"

// The ways in which an update may change a level.
const (
	upgradeOnly     = 1
	unsafeDowngrade = 3
)

func describeFeatures(c *call, resp *kmsg.ApiVersionsResponse) {
	offered, active := c.node.cfg.formats(), c.image().Format()
	resp.SupportedFeatures = []kmsg.ApiVersionsResponseSupportedFeature{{Name: formatFeature, MinVersion: offered.Min, MaxVersion: offered.Max}}
	resp.FinalizedFeatures = []kmsg.ApiVersionsResponseFinalizedFeature{{Name: formatFeature, MinVersionLevel: active, MaxVersionLevel: active}}
	resp.FinalizedFeaturesEpoch = int64(active) // The format only rises, so it orders two answers.
}

// handleUpdateFeatures makes all of a request's updates or none, as Kafka does.
func handleUpdateFeatures(c *call, req *kmsg.UpdateFeaturesRequest) {
	if err := checkUpdates(req); err != nil || len(req.FeatureUpdates) == 0 {
		c.respond(updateFeaturesResponse(req, err))
		return
	}
	change := controller.FinalizeFormat{Version: req.FeatureUpdates[0].MaxVersionLevel}
	changes := controller.Request{Changes: []controller.Change{change}, ValidateOnly: req.ValidateOnly}
	c.node.controller.Submit(c.loop(), changes, func(outcomes []controller.Outcome) {
		c.respond(updateFeaturesResponse(req, outcomes[0].Err))
	})
}

func checkUpdates(req *kmsg.UpdateFeaturesRequest) *metadata.Error {
	for i, u := range req.FeatureUpdates {
		switch {
		case u.Feature != formatFeature:
			return metadata.Errorf(kerr.InvalidUpdateVersion, "there is no feature %.100q; the only one is %s", u.Feature, formatFeature)
		case req.Version > 0 && (u.UpgradeType < upgradeOnly || u.UpgradeType > unsafeDowngrade):
			return metadata.Errorf(kerr.InvalidUpdateVersion, "unknown upgrade type %d", u.UpgradeType)
		case i > 0:
			return metadata.Errorf(kerr.InvalidRequest, "%s is named twice", formatFeature)
		}
	}
	return nil
}

func updateFeaturesResponse(req *kmsg.UpdateFeaturesRequest, err *metadata.Error) kmsg.Response {
	resp := kmsg.NewPtrUpdateFeaturesResponse()
	if resp.ErrorCode, resp.ErrorMessage = err.Wire(); err == nil {
		for _, u := range req.FeatureUpdates {
			resp.Results = append(resp.Results, kmsg.UpdateFeaturesResponseResult{Feature: u.Feature})
		}
	}
	return resp
}
