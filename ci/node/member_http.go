package node

// HTTP is the address of the member's HTTP port.
func (m *Member) HTTP() string { return m.Config.http }
