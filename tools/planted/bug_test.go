package planted

import (
	"slices"
	"strings"
)

// A bug replaces text that occurs once in a file, inside a function.
type bug struct {
	name              string
	file, right, with string
	// also is for a rule that is kept in more than one place.
	also []patch
	// test must catch it. It is a package's directory, a dot, and the name of a function.
	test string
	// symptom matches what the test must say. Failing in another way does not count.
	symptom string
}

type patch struct{ file, right, with string }

var bugs = slices.Concat(ringBugs, diskBugs, replicationBugs, producerBugs, coordinatorBugs, stormBugs)

func (b bug) patches() []patch { return append([]patch{{b.file, b.right, b.with}}, b.also...) }

func (b bug) testedBy() (dir, function string) {
	dir, function, _ = strings.Cut(b.test, ".")
	return dir, function
}
