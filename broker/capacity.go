package broker

// Connections returns how many clients a node could take with its descriptors, and how many its
// settings allow. The error is why its storage would not start.
func (c *Config) Connections() (possible, allowed int, err error) {
	return c.maxConnections(), c.Settings.Node().MaxConnections, c.checkStorage()
}
