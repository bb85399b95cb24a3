package results

// A Part is the scenarios that one run measures. Each part has its own file of samples
// and its own sections of the report, so either can be published without the other.
type Part string

// The parts.
const (
	LogPart   Part = ""       // "make bench": writing, reading and storing
	GroupPart Part = "groups" // "make bench-groups": Groups and Compaction
)

// Part is the one that the scenario belongs to.
func (s Scenario) Part() Part {
	if s == Groups || s == Compaction {
		return GroupPart
	}
	return LogPart
}

// File is the name under which the part's samples are published.
func (p Part) File() string {
	if p == GroupPart {
		return "groups.json"
	}
	return "results.json"
}
