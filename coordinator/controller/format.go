package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/controller/quorum"
	"millrace/coordinator/metadata"
	"millrace/netio"
)

// RefuseNewer fails if the metadata in dir, a node's Config.Dir, is of a format above newest.
// It changes nothing, and blocks.
func RefuseNewer(fs netio.FS, dir string, newest int16) error {
	return quorum.RefuseNewer(fs, dir, newest)
}

// checkFormat refuses changes that a node of the cluster's format could not read. The node
// that was asked checks, since the leader may be such a node; a format never goes back.
func checkFormat(image *metadata.Image, changes []Change) *metadata.Error {
	if !slices.ContainsFunc(changes, needsSecureFormat) {
		return nil
	}
	return requireSecureFormat(image)
}

func needsSecureFormat(c Change) bool {
	switch c := c.(type) {
	case CreateRule, DeleteRules, SetCredential, DeleteCredential, installSuperuser, AlterQuotas:
		return true
	case AlterSettings:
		return c.Resource.Kind == TenantResource || c.Guards()
	}
	return false
}

// checkListeners is the leader's check, since a node that registers may have an old image.
// The first broker of all chooses the format.
func checkListeners(image *metadata.Image, r *metadata.RegisterBroker) *metadata.Error {
	if image.BrokerCount() == 0 || !slices.ContainsFunc(r.Endpoints, func(e metadata.Endpoint) bool { return e.Protocol != metadata.Plaintext }) {
		return nil
	}
	return requireSecureFormat(image)
}

func requireSecureFormat(image *metadata.Image) *metadata.Error {
	if image.Format() >= metadata.SecureFormat {
		return nil
	}
	return metadata.Errorf(kerr.UnsupportedVersion, "TLS and SASL listeners, users, ACLs, quotas and tenants need format %d, and the cluster's is %d; "+
		"start every node without them, and run \"millrace cluster upgrade finalize\"", metadata.SecureFormat, image.Format())
}
