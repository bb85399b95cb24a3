package mirror

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"millrace/ci/node"
)

func badTopicsStopAlone(t *testing.T, source *site) {
	// Each topic is named after its cause.
	causes := []string{"occupied", "expired", "recreated"}
	l := newLink(source, startMillrace(t, 1), "bad-.*")
	l.target.create("bad-occupied", 1)
	newCrew(l.target).writer("bad-occupied", 1).write(1)
	c := newCrew(source)
	for _, topic := range []string{"bad-occupied", "bad-expired", "bad-recreated", "bad-neighbour"} {
		source.create(topic, 1)
		c.writer(topic, 1).write(3)
	}
	m := l.start()
	l.awaitCopy("bad-expired")
	l.awaitCopy("bad-recreated")
	held := map[string][]record{}
	for _, cause := range causes {
		held[cause] = l.target.committed("bad-" + cause)
	}

	m.kill()
	c.writer("bad-expired", 1).write(3)
	source.deleteRecords("bad-expired", 45)
	m = l.start()
	c.writer("bad-neighbour", 1).write(1)
	l.awaitCopy("bad-neighbour")
	// The new topic grows past the copy's end, so that only its id gives it away.
	_, err := source.admin.DeleteTopic(node.Context(t), "bad-recreated")
	node.Check(t, err)
	source.create("bad-recreated", 1)
	c.writer("bad-recreated", 1).write(6)

	for _, cause := range causes {
		l.awaitFault("bad-"+cause, cause)
		m.AwaitOutput("bad-" + cause)
	}
	// A restart forgets nothing.
	m.kill()
	m = l.start()
	c.writer("bad-neighbour", 1).write(3)
	l.mustBeIdentical("bad-neighbour")
	for _, cause := range causes {
		l.awaitFault("bad-"+cause, cause)
		mustEqual(t, "the target's bad-"+cause, l.target.committed("bad-"+cause), held[cause])
	}
	l.mustRefuse([]string{"check", "--wait", "1s"}, "bad-recreated")

	m.kill()
	m = l.start("--accept-loss", "bad-expired")
	l.mustBeIdentical("bad-expired")
	m.kill()
}

// awaitFault waits until "mirror status" gives the cause on a line with the topic.
func (l link) awaitFault(topic, cause string) {
	l.t.Helper()
	eventually(l.t, "the fault of "+topic, func(context.Context) error {
		output, _ := l.try("status") // Its exit status may tell of the fault too.
		for line := range strings.Lines(output) {
			if _, rest, ok := strings.Cut(line, topic); ok && strings.Contains(rest, cause) {
				return nil
			}
		}
		return fmt.Errorf("the status is:\n%s", output)
	})
}
