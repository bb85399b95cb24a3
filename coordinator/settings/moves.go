package settings

// MoveRateKey names the setting that MoveRate reads.
const MoveRateKey = "replica.alter.log.dirs.io.max.bytes.per.second"

// MoveRate is the bytes a second that a node may copy between its data directories.
func (l Layers) MoveRate() int64 { return reader{l, Brokers}.int64(MoveRateKey) }
