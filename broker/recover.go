package broker

import (
	"time"

	"millrace/coordinator/controller"
	"millrace/coordinator/metadata"
	"millrace/engine"
	"millrace/netio"
)

// Recover says what is lost if a stopped node, whose cluster has lost its majority for
// good, goes on as the only member. With apply it makes it that. Either way it first
// recovers the node's logs, as a start would. The node id is read from the directories,
// and no listener is needed. It blocks.
func Recover(sys netio.System, cfg Config, apply bool) (_ controller.Recovery, err error) {
	if err = cfg.checkStorage(); err != nil {
		return controller.Recovery{}, err
	}
	if cfg.NodeID, err = engine.Owner(sys, cfg.DataDirs); err != nil {
		return controller.Recovery{}, err
	}
	if cfg.Now.IsZero() {
		cfg.Now = time.Now() //nolint:forbidigo // No loop runs, and the simulator gives its own time.
	}
	storage, err := engine.Open(sys, cfg.storage(cfg.Now))
	if err != nil {
		return controller.Recovery{}, err
	}
	defer storage.Abandon()

	recovery, err := controller.Recover(sys, storage.MetadataDir(), cfg.NodeID, apply, cfg.Logger)
	whole := wholeLogs(storage, cfg.Shards)
	for i := range recovery.Losses {
		loss := &recovery.Losses[i]
		if isWhole, exists := whole[placedLog{engine.LogID{Topic: loss.ID, Partition: loss.Partition}, loss.Dir}]; !exists {
			loss.Kind = metadata.NoCopy
		} else if !isWhole {
			loss.Kind = metadata.Damaged
		}
	}
	return recovery, err
}

// A placedLog tells a replica's log from a stale copy in another directory.
type placedLog struct {
	id  engine.LogID
	dir metadata.DirID
}

// wholeLogs says of each log whether it is whole. The metadata may never have heard of the damage.
func wholeLogs(storage *engine.Storage, shards int) map[placedLog]bool {
	whole := map[placedLog]bool{}
	for shard := range shards {
		for _, store := range storage.Stores(shard) {
			for l := range store.Logs() {
				whole[placedLog{l.ID(), l.Dir().ID()}] = l.Err() == nil
			}
		}
	}
	return whole
}
