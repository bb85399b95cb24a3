package parity

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
)

// A kind is a kind of window, or what a stream is joined with.
type kind string

const (
	tumbling   kind = "tumbling"
	hopping    kind = "hopping"
	session    kind = "session"
	tableJoin  kind = "table"
	streamJoin kind = "stream"
)

type operation string

const (
	count     operation = "count"
	reduce    operation = "reduce"
	aggregate operation = "aggregate"
	innerJoin operation = "inner"
	leftJoin  operation = "left"
)

// Times are in milliseconds, and so short that random input often lands on a boundary, or
// one millisecond to either side of it.
const (
	windowSize = 10
	hop        = 4 // It does not divide the size, so a record has two windows or three.
	reach      = 5 // A session's gap, and the most that joined records lie apart.
	someGrace  = 7
)

// The suffixes of a case's output topics.
const (
	javaOutput = "java"
	goOutput   = "go"
)

// A testCase is one step and its input.
type testCase struct {
	name                 string // It begins the names of the case's topics.
	kind                 kind
	operation            operation
	size, advance, grace int64
	final                bool
	afterTable           bool // The windows read the updates of a reduction, whose times are not their records'.
	input                []event
}

func (c *testCase) isJoin() bool { return c.kind == tableJoin || c.kind == streamJoin }

func (c *testCase) topic(suffix string) string { return c.name + "." + suffix }

func (c *testCase) inputTopics() []string {
	if c.isJoin() {
		return []string{c.topic(string(left)), c.topic(string(right))}
	}
	return []string{c.topic(string(left))}
}

// argument describes the case to Reference.java.
func (c *testCase) argument() string {
	return fmt.Sprintf("%s,%s,%s,%d,%d,%d,%t,%t", c.name, c.kind, c.operation, c.size, c.advance, c.grace, c.final, c.afterTable)
}

func allCases(seed uint64) (cases []*testCase) {
	add := func(c testCase) {
		c.name = fmt.Sprintf("seed%d-%s-%s-grace%d", seed, c.kind, c.operation, c.grace)
		if c.final {
			c.name += "-final"
		}
		if c.afterTable {
			c.name += "-after-table"
		}
		name := fnv.New64a()
		fmt.Fprint(name, c.name)
		c.input = generate(rand.New(rand.NewPCG(seed, name.Sum64())), &c)
		cases = append(cases, &c)
	}
	for _, grace := range []int64{0, someGrace} {
		for _, op := range []operation{count, reduce, aggregate} {
			for _, final := range []bool{false, true} {
				add(testCase{kind: tumbling, operation: op, size: windowSize, advance: windowSize, grace: grace, final: final})
				add(testCase{kind: hopping, operation: op, size: windowSize, advance: hop, grace: grace, final: final})
				add(testCase{kind: session, operation: op, size: reach, grace: grace, final: final})
			}
		}
		add(testCase{kind: tumbling, operation: reduce, size: windowSize, advance: windowSize, grace: grace, afterTable: true})
		add(testCase{kind: streamJoin, operation: innerJoin, size: reach, grace: grace})
		add(testCase{kind: streamJoin, operation: leftJoin, size: reach, grace: grace})
	}
	add(testCase{kind: tableJoin, operation: innerJoin})
	add(testCase{kind: tableJoin, operation: leftJoin})
	return cases
}
