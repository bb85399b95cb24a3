package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
)

// formatFeature is the cluster's format version, as a feature of KIP-584.
const formatFeature = "millrace.format"

// transactionFeature tells clients that they may use the second version of transactions
// (KIP-890). Both versions are always served, so its level never changes.
const transactionFeature, transactionLevel = "transaction.version", 2

// The ways in which an update may change a level.
const (
	upgradeOnly     = 1
	unsafeDowngrade = 3
)

// levelZeroSince is the first version of ApiVersions whose clients accept a range that starts at 0.
const levelZeroSince = 4

func describeFeatures(c *call, resp *kmsg.ApiVersionsResponse) {
	offered, active := c.node.cfg.formats(), c.image().Format()
	resp.SupportedFeatures = []kmsg.ApiVersionsResponseSupportedFeature{
		{Name: formatFeature, MinVersion: offered.Min, MaxVersion: offered.Max},
		{Name: transactionFeature, MaxVersion: transactionLevel},
	}
	if c.header.Version < levelZeroSince {
		resp.SupportedFeatures = resp.SupportedFeatures[:1]
	}
	resp.FinalizedFeatures = []kmsg.ApiVersionsResponseFinalizedFeature{
		{Name: formatFeature, MinVersionLevel: active, MaxVersionLevel: active},
		{Name: transactionFeature, MinVersionLevel: transactionLevel, MaxVersionLevel: transactionLevel},
	}
	resp.FinalizedFeaturesEpoch = int64(active) // The format only rises, so it orders two answers.
}

// handleUpdateFeatures makes all of a request's updates or none, as Kafka does.
func handleUpdateFeatures(c *call, req *kmsg.UpdateFeaturesRequest) {
	format := slices.IndexFunc(req.FeatureUpdates, func(u kmsg.UpdateFeaturesRequestFeatureUpdate) bool { return u.Feature == formatFeature })
	if err := cmp.Or(c.forbid(kmsg.ACLOperationAlter, access.Cluster), checkUpdates(req)); err != nil || format < 0 {
		c.respond(updateFeaturesResponse(req, err))
		return
	}
	change := controller.FinalizeFormat{Version: req.FeatureUpdates[format].MaxVersionLevel}
	changes := controller.Request{Changes: []controller.Change{change}, ValidateOnly: req.ValidateOnly}
	c.submit(changes, func(outcomes []controller.Outcome) {
		c.respond(updateFeaturesResponse(req, outcomes[0].Err))
	})
}

func checkUpdates(req *kmsg.UpdateFeaturesRequest) *metadata.Error {
	seen := map[string]bool{}
	for _, u := range req.FeatureUpdates {
		switch {
		case u.Feature != formatFeature && u.Feature != transactionFeature:
			return metadata.Errorf(kerr.InvalidUpdateVersion, "there is no feature %.100q, only %s and %s", u.Feature, formatFeature, transactionFeature)
		case u.Feature == transactionFeature && u.MaxVersionLevel != transactionLevel:
			return metadata.Errorf(kerr.InvalidUpdateVersion, "%s is always %d; clients of the earlier version are served too", u.Feature, transactionLevel)
		case req.Version > 0 && (u.UpgradeType < upgradeOnly || u.UpgradeType > unsafeDowngrade):
			return metadata.Errorf(kerr.InvalidUpdateVersion, "unknown upgrade type %d", u.UpgradeType)
		case seen[u.Feature]:
			return metadata.Errorf(kerr.InvalidRequest, "%s is named twice", u.Feature)
		}
		seen[u.Feature] = true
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
