package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/tools/cli/acl"
	"millrace/tools/cli/dial"
	"millrace/tools/cli/display"
)

// A gate ends a command as soon as a broker turns it away for good, where the
// client would go on trying until the timeout.
type gate struct {
	main, direct dial.Watch
	rejected     context.Context
}

func (g *gate) init(security *dial.Security) {
	var reject context.CancelCauseFunc
	g.rejected, reject = context.WithCancelCause(context.Background())
	g.main.Security, g.main.Rejected = security, reject
	// Once one node has answered a survey, another that will not is only silent.
	g.direct.Security, g.direct.Rejected = security, func(cause error) {
		if !g.direct.Admitted() {
			reject(cause)
		}
	}
}

// rejection is the first cause, or nil.
func (g *gate) rejection() error { return context.Cause(g.rejected) }

func (g *gate) onRejection(abort func(error)) (stop func() bool) {
	return context.AfterFunc(g.rejected, func() { abort(g.rejection()) })
}

// deniedTypes holds the codes of denials, with the type of resource that each is about.
var deniedTypes = map[*kerr.Error]kmsg.ACLResourceType{
	kerr.TopicAuthorizationFailed:           kmsg.ACLResourceTypeTopic,
	kerr.GroupAuthorizationFailed:           kmsg.ACLResourceTypeGroup,
	kerr.TransactionalIDAuthorizationFailed: kmsg.ACLResourceTypeTransactionalId,
	kerr.ClusterAuthorizationFailed:         kmsg.ACLResourceTypeCluster,
}

// denialHint is a line to follow a denial, with the command that explains it; empty for any other error.
func denialHint(cmd *cobra.Command, err error) string {
	code, _ := errors.AsType[*kerr.Error](err)
	kind, denied := deniedTypes[code]
	if !denied {
		return ""
	}
	about := access.Resource{Type: kind, Name: "NAME"}
	if r, ok := errors.AsType[*refusal](err); ok && r.about.Type == kind {
		about = r.about
	}
	given := func(flag string) string {
		value, _ := cmd.Flags().GetString(flag)
		return value
	}
	user := "USER" // A certificate may stand for it.
	if name := given("user"); name != "" {
		user = acl.Argument(access.UserPrefix + name)
	} else if given("tls-client-cert") == "" && given("command-config") == "" {
		user = acl.Argument(access.Anonymous)
	}
	words := append([]string{"millrace", "acl", "explain", user}, acl.Flag(about)...)
	return fmt.Sprintf("\nan administrator can see why with: %s", display.Command(words...))
}
