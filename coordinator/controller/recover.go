package controller

import (
	"log/slog"

	"millrace/coordinator/controller/quorum"
	"millrace/netio"
)

// A Recovery is what it costs to go on from one node.
type Recovery = quorum.Recovery

// Recover makes a stopped node the only member of its cluster, which has lost its
// majority for good. Without apply it only says what that would cost. dir is the node's
// Config.Dir. It blocks, and the caller keeps the node from starting meanwhile.
func Recover(sys netio.System, dir string, node int32, apply bool, logger *slog.Logger) (Recovery, error) {
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	return quorum.Recover(sys.FS(), dir, node, apply, logger)
}
