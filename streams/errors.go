package streams

import (
	"errors"
	"fmt"

	"millrace/streams/internal/task"
)

var (
	// ErrElsewhere is returned by a query for a key that may be in a partition that another instance holds.
	ErrElsewhere = task.ErrElsewhere
	// ErrNotReady is returned by a query while the application is not running,
	// or the key's partition is being assigned or restored.
	ErrNotReady = task.ErrNotReady
)

var errNoKey = errors.New("the record has no key; give it one with Rekey")

// A RecordError is the bad record that stopped an application. Nothing of that record was committed,
// so it stops the next run too, until the code is fixed or [Config.DeadLetters] is set.
type RecordError struct {
	// Topic, Partition and Offset locate the record, in a source or a repartition topic. For a result that
	// time released, it is the record that moved time; Offset is -1 if that came before a restart.
	Topic     string
	Partition int32
	Offset    int64
	// Step is the name of the step that failed or, if it has none, its call, such as "Map" or "To(orders)".
	Step string
	// Err is the cause.
	Err error
}

// Error says which record failed, where and why.
func (e *RecordError) Error() string {
	return fmt.Sprintf("streams: bad record in topic %s, partition %d, offset %d: step %s: %v",
		e.Topic, e.Partition, e.Offset, e.Step, e.Err)
}

// Unwrap returns Err.
func (e *RecordError) Unwrap() error { return e.Err }
