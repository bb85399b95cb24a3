package serve

import (
	"io"
	"log/slog"

	"millrace/coordinator/settings"
	"millrace/tools/cli/display"
	"millrace/tools/cli/serve/auditlog"
)

const minAuditBytes = 64 << 10

// An auditPlan says where the audit log goes. Without a path that is the node's own log.
type auditPlan struct {
	path  value
	limit int64
}

func parseAudit(vs values) (a auditPlan, err error) {
	size := vs["audit-log-size"][0]
	if a.limit, err = settings.ParseSize(size.text); err != nil {
		return a, size.errorf("%w", err)
	}
	if a.limit < minAuditBytes {
		return a, size.errorf("%q is %s, and the audit log needs at least %s", size.text, display.Size(a.limit), display.Size(minAuditBytes))
	}
	var ok bool
	if a.path, ok = vs.one("audit-log"); !ok {
		return a, nil
	}
	if a.path.text == "" {
		return a, a.path.errorf("the path is empty")
	}
	if a.path.text, err = absolute(a.path.text); err != nil {
		return a, a.path.errorf("%w", err)
	}
	return a, nil
}

// openAudit gives the node its audit log, which --log-level does not thin. flush is for after
// the node has stopped.
func (p *plan) openAudit(stderr io.Writer) (flush func(), err error) {
	if p.audit.path.text == "" {
		queue := auditlog.NewQueue(stderr, func(w io.Writer) slog.Handler { return slog.NewTextHandler(w, nil) }, p.node.Logger)
		p.node.Audit = queue.Logger()
		return queue.Close, nil
	}
	file, err := auditlog.Open(p.audit.path.text, p.audit.limit)
	if err != nil {
		return nil, p.audit.path.errorf("%w", err)
	}
	node := []slog.Attr{slog.Int("node", int(p.node.NodeID))}
	queue := auditlog.NewQueue(file, func(w io.Writer) slog.Handler { return slog.NewJSONHandler(w, nil).WithAttrs(node) }, p.node.Logger)
	p.node.Audit = queue.Logger()
	return queue.Close, nil
}
