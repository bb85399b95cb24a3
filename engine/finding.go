package engine

// A Severity says what a Finding means for the data.
type Severity int8

const (
	// Harmless costs nothing: the node ignores it, or rebuilds what is amiss.
	Harmless Severity = iota
	// Torn is a write that a crash cut short, before anybody was told of it.
	Torn
	// Damage is to something that was durable.
	Damage
)

func (s Severity) String() string { return [...]string{"note", "torn", "damage"}[s] }

// A Finding is something amiss in one file.
type Finding struct {
	Severity Severity
	Path     string
	Cause    string
	// In a segment, the Bytes from Position on are bad, and the offsets in [From, Below) are lost.
	Position, Bytes Position
	From, Below     Offset
}
