package broker

import (
	"millrace/engine"
	"millrace/netio"
)

// EditDataDirs opens a stopped node's list of data directories, for a change that concerns
// the one at path. No listener is needed. It blocks.
func EditDataDirs(sys netio.System, cfg Config, path string) (*engine.RosterEditor, error) {
	if err := cfg.checkStorage(); err != nil {
		return nil, err
	}
	return engine.EditRoster(sys, cfg.storage(cfg.Now), path)
}
