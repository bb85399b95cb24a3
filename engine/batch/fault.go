package batch

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// A Fault says why a batch is refused.
type Fault struct {
	Err     *kerr.Error
	Message string
	Record  int32 // the index of the bad record, or -1
}

// NewFault refuses a whole batch, for a cause that its code says in full.
func NewFault(code *kerr.Error) *Fault { return &Fault{Err: code, Record: -1} }

// Faultf refuses a whole batch, with a message.
func Faultf(code *kerr.Error, format string, args ...any) *Fault {
	return &Fault{Err: code, Message: fmt.Sprintf(format, args...), Record: -1}
}
