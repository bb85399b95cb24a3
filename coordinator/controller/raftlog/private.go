package raftlog

import "millrace/netio"

// private makes files that only their owner can read: the log holds users' credentials.
type private struct{ netio.FS }

func (p private) Open(path string, mode netio.OpenMode) (netio.File, error) {
	return p.FS.Open(path, mode|netio.Private)
}
