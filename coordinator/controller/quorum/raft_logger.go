package quorum

import (
	"log/slog"

	"go.etcd.io/raft/v3"
)

// newRaftLogger passes Raft's account of its elections to the debug log. What an
// operator needs, the controller says itself.
func newRaftLogger(logger *slog.Logger) raft.Logger {
	return &raft.DefaultLogger{Logger: slog.NewLogLogger(logger.Handler(), slog.LevelDebug)}
}
