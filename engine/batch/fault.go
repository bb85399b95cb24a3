package batch

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// NewFault refuses a whole batch, for a cause that its code says in full.
func NewFault(code *kerr.Error) *Fault { return &Fault{Err: code, Record: -1} }

// Faultf refuses a whole batch, with a message.
func Faultf(code *kerr.Error, format string, args ...any) *Fault {
	return &Fault{Err: code, Message: fmt.Sprintf(format, args...), Record: -1}
}
