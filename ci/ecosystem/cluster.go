package ecosystem

import (
	"testing"

	"millrace/ci/node"
)

// Root is the repository, seen from the tests below this package. They lie one directory
// deeper than node.Root assumes.
const Root = node.Root + "/.."

// StartCluster runs three nodes of the size that "make cluster" gives them.
func StartCluster(t *testing.T, args ...string) *node.Cluster {
	t.Helper()
	return node.StartCluster(t, append([]string{"--shards", "1", "--memory", "256MiB"}, args...)...)
}
