package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"millrace/coordinator/access"
	"millrace/tools/cli/acl"
)

// A question is whether a client may take some steps.
type question struct {
	ruleFlags
	host   string
	client access.Client
	steps  []acl.Step
}

type explanation struct {
	Principal string `json:"principal"`
	Host      string `json:"host,omitempty"`
	Mode      string `json:"mode"`
	// Allowed is as if the mode were enforce, unless it is off.
	Allowed bool            `json:"allowed"`
	Steps   []stepExplained `json:"steps"`
}

type stepExplained struct {
	Operation string           `json:"operation"`
	Resource  string           `json:"resource"`
	Name      string           `json:"name"`
	Needed    bool             `json:"needed"`
	Allowed   bool             `json:"allowed"`
	Reason    string           `json:"reason"`
	Rule      *ruleDescription `json:"rule"`
	Remedy    string           `json:"remedy,omitempty"`
}

func aclExplainCommand(s *shared) *cobra.Command {
	var q question
	cmd := &cobra.Command{
		Use:   "explain USER",
		Short: "Say why a user is allowed or denied something",
		Long: "Say why a user is allowed or denied something, and which command would change that.\n\n" +
			"It exits 1 if the user is denied. With no operation or role it shows every operation, and exits 0.",
		Example: "  millrace acl explain alice --topic orders --producer\n" +
			"  millrace acl explain billing --topic orders --group billing --consumer --host 10.0.0.7\n" +
			"  millrace acl explain alice --cluster",
		Args: nameArguments("user", checkUserName),
	}
	q.declareScope(cmd)
	cmd.Flags().StringVar(&q.host, "host", "", "the client's `ADDRESS` (default: one that no rule names)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := q.parse(cmd, args); err != nil {
			return err
		}
		e, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) (explanation, error) { return q.answer(ctx, cmd, c) })
		if err != nil {
			return err
		}
		if err := s.print(cmd, e, e.rows(q.Idle())); err != nil || e.Allowed || q.Idle() {
			return err
		}
		if e.Mode == access.Audit.String() {
			return errors.New("mode enforce would deny this")
		}
		return errors.New("this is denied")
	}
	return cmd
}

func (q *question) parse(cmd *cobra.Command, users []string) (err error) {
	if cmd.Flags().Changed("host") {
		var ok bool
		if q.client.Host, ok = access.ParseAddress(q.host); !ok {
			return fmt.Errorf("--host: %.80q is not an IP address", q.host)
		}
		q.Hosts = []string{q.host}
	}
	if err := q.ruleFlags.parse(cmd, users); err != nil {
		return err
	}
	q.client.Principal = q.Principals[0]
	if q.steps, err = q.Steps(); err != nil {
		return usageError(cmd, err)
	}
	return nil
}

func (q *question) answer(ctx context.Context, cmd *cobra.Command, c *cluster) (explanation, error) {
	guard, rules, err := c.policy(ctx)
	if err != nil {
		return explanation{}, err
	}
	guard.noteMode(cmd)
	e := explanation{q.client.Principal, q.host, guard.Mode, true, []stepExplained{}}
	if guard.is(access.Off) {
		return e, nil
	}
	bearing := acl.Filter{Scope: acl.Scope{Resources: q.Resources}, Principals: q.Principals, Bearing: true}.Pick(rules)
	if q.host == "" && slices.ContainsFunc(bearing, func(r access.Rule) bool { return r.Host != access.Wildcard }) {
		notef(cmd, "some rules hold only for certain hosts, and were left out; --host takes them in")
	}
	findings := acl.Explain(access.NewPolicy(access.Enforce, guard.Superusers, rules), q.client, q.steps)
	for _, f := range findings {
		e.Steps = append(e.Steps, explainStep(f))
	}
	e.Allowed = acl.Allowed(findings)
	return e, nil
}

func explainStep(f acl.Finding) stepExplained {
	s := stepExplained{acl.Word(f.Operation), acl.Word(f.Type), f.Name, !f.Incidental, f.Verdict.Allowed, "", nil, f.Remedy}
	switch f.Verdict.Reason {
	case access.Superuser:
		s.Reason = "a superuser"
	case access.NoRule:
		s.Reason = "no rule allows it"
	default:
		s.Reason, s.Rule = "the rule: "+acl.Sentence(f.Verdict.Rule), new(describeRule(f.Verdict.Rule))
	}
	return s
}

// rows leaves the remedies out of an overview.
func (e explanation) rows(overview bool) table {
	if e.Mode == access.Off.String() {
		return table{{"allowed, since the rules are off"}}
	}
	rows, remedies := table{{"OPERATION", "RESOURCE", "NAME", "VERDICT", "BECAUSE"}}, table{}
	for _, s := range e.Steps {
		verdict, note := "denied", ""
		if s.Allowed {
			verdict = "allowed"
		}
		if !s.Needed {
			note = " (needed only if the topic does not exist)"
		}
		rows = append(rows, []string{s.Operation, s.Resource, clipped(s.Name), verdict, s.Reason + note})
		if remedy := []string{"  " + s.Remedy}; s.Needed && s.Remedy != "" && !slices.ContainsFunc(remedies, func(r []string) bool { return r[0] == remedy[0] }) {
			remedies = append(remedies, remedy)
		}
	}
	if overview || len(remedies) == 0 {
		return rows
	}
	return slices.Concat(rows, table{nil, {"to change that:"}}, remedies)
}
