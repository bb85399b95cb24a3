package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/tools/cli/acl"
)

func aclCommand() *cobra.Command {
	s := new(shared)
	cmd := commandGroup("acl", "Allow and deny access, and explain why a request is allowed or denied",
		aclAllowCommand(s), aclDenyCommand(s), aclListCommand(s), aclDeleteCommand(s),
		aclExplainCommand(s), aclModeCommand(s), aclSuperusersCommand(s))
	cmd.Aliases = []string{"acls"}
	s.declareWithTimeout(cmd)
	return cmd
}

// ruleFlags name resources, what is done to them, and from where.
type ruleFlags struct {
	acl.Filter
	topics, groups, txns []string
	cluster              bool
	operations           []string
}

func (f *ruleFlags) declareScope(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.topics, "topic", nil, "the topics `NAME,...`; '*' is all")
	flags.StringArrayVarP(&f.groups, "group", "g", nil, "the group `NAME`; '*' is all; repeatable")
	flags.StringArrayVar(&f.txns, "transactional-id", nil, "the transactional `ID`; '*' is all; repeatable")
	flags.BoolVar(&f.cluster, "cluster", false, "the cluster: its users, rules, quotas, tenants and settings")
	flags.StringSliceVar(&f.operations, "operation", nil, "the `OPERATIONS`: read, write, create, delete, alter, describe, describe-configs, alter-configs, all, ...")
	flags.BoolVar(&f.Producer, "producer", false, "what a producer does to a topic and a transactional id")
	flags.BoolVar(&f.Consumer, "consumer", false, "what a consumer does to a topic and a group")
}

func (f *ruleFlags) declare(cmd *cobra.Command) {
	f.declareScope(cmd)
	cmd.Flags().BoolVar(&f.Prefixed, "prefixed", false, "the names are prefixes")
	cmd.Flags().StringSliceVar(&f.Hosts, "host", nil, "the clients' `ADDRESSES` or networks")
}

func (f *ruleFlags) parse(cmd *cobra.Command, users []string) (err error) {
	// An unset shell variable must not widen a rule or a deletion.
	for name, values := range map[string][]string{"topic": f.topics, "operation": f.operations, "host": f.Hosts} {
		if cmd.Flags().Changed(name) && len(values) == 0 {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	for _, user := range users {
		if err := checkUserName(acl.Principal(user)[len(access.UserPrefix):]); err != nil {
			return err
		}
		f.Principals = append(f.Principals, acl.Principal(user))
	}
	for i, host := range f.Hosts {
		if f.Hosts[i], err = acl.ParseHost(host); err != nil {
			return fmt.Errorf("--host: %w", err)
		}
	}
	for _, word := range f.operations {
		op, err := acl.ParseOperation(word)
		if err != nil {
			return fmt.Errorf("--operation: %w", err)
		}
		f.Operations = append(f.Operations, op)
	}
	if f.cluster {
		f.Resources = append(f.Resources, access.Cluster)
	}
	return cmp.Or(f.add(access.Topic, f.topics), f.add(access.Group, f.groups), f.add(access.TransactionalID, f.txns))
}

func (f *ruleFlags) add(resource func(string) access.Resource, names []string) error {
	for _, name := range names {
		r := resource(name)
		if err := checkFreeName("--"+acl.Word(r.Type), name); err != nil {
			return err
		}
		f.Resources = append(f.Resources, r)
	}
	return nil
}

func aclAllowCommand(s *shared) *cobra.Command {
	return addRulesCommand(s, kmsg.ACLPermissionTypeAllow, &cobra.Command{
		Use:   "allow USER...",
		Short: "Add rules that allow",
		Long:  "Add rules that allow. A USER is a login's name, a certificate's subject, or '*' for everyone.",
		Example: "  millrace acl allow alice --topic orders --producer\n" +
			"  millrace acl allow billing --topic orders --group billing --consumer\n" +
			"  millrace acl allow auditor --topic logs. --prefixed --operation read,describe-configs --host 10.0.0.7",
	})
}

func aclDenyCommand(s *shared) *cobra.Command {
	return addRulesCommand(s, kmsg.ACLPermissionTypeDeny, &cobra.Command{
		Use:     "deny USER...",
		Short:   "Add rules that deny, which beat any that allow",
		Example: "  millrace acl deny auditor --topic logs.payroll --operation all",
	})
}

func addRulesCommand(s *shared, permission kmsg.ACLPermissionType, cmd *cobra.Command) *cobra.Command {
	var f ruleFlags
	f.declare(cmd)
	cmd.Args = nameArguments("user", checkUserName)
	cmd.RunE = func(cmd *cobra.Command, users []string) error {
		if err := f.parse(cmd, users); err != nil {
			return err
		}
		if len(f.Hosts) == 0 {
			f.Hosts = []string{access.Wildcard}
		}
		rules, err := f.Rules(permission, f.Principals, f.Hosts)
		if err != nil {
			return usageError(cmd, err)
		}
		guard, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) (enforcement, error) {
			guard, _ := c.enforcement(ctx) // Only for advice, and a user may lack the right to read it.
			return guard, c.createRules(ctx, rules)
		})
		if err != nil {
			return err
		}
		f.advise(cmd, permission, guard)
		return s.printRules(cmd, rules)
	}
	return cmd
}

func (f *ruleFlags) advise(cmd *cobra.Command, permission kmsg.ACLPermissionType, guard enforcement) {
	guard.noteMode(cmd)
	if f.Consumer && permission == kmsg.ACLPermissionTypeAllow && !f.Has(kmsg.ACLResourceTypeGroup) {
		notef(cmd, "to read in a group, a consumer also needs --group")
	}
	for _, principal := range f.Principals {
		if guard.isSuperuser(principal) {
			notef(cmd, "%s is a superuser, whom no rule binds", principal)
		}
	}
}

// declareFilter returns the function that completes the filter once the flags are parsed.
func (f *ruleFlags) declareFilter(cmd *cobra.Command) func(users []string) error {
	permission := choice[kmsg.ACLPermissionType]{values: map[string]kmsg.ACLPermissionType{"allow": kmsg.ACLPermissionTypeAllow, "deny": kmsg.ACLPermissionTypeDeny}}
	f.declare(cmd)
	cmd.Flags().Var(&permission, "permission", "only the rules of one `KIND`: allow or deny")
	return func(users []string) error {
		f.Permission = permission.value()
		return f.parse(cmd, users)
	}
}

func (f *ruleFlags) pick(ctx context.Context, c *cluster) ([]access.Rule, error) {
	rules, err := c.rules(ctx)
	return f.Pick(rules), err
}

func aclListCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list [USER...]",
		Aliases: []string{"ls"},
		Short:   "List rules, or those that bear on a user or a resource",
		Example: "  millrace acl list\n  millrace acl list alice\n  millrace acl list --topic orders",
	}
	f := ruleFlags{Filter: acl.Filter{Bearing: true}}
	parse := f.declareFilter(cmd)
	cmd.RunE = func(cmd *cobra.Command, users []string) error {
		if err := parse(users); err != nil {
			return err
		}
		rules, err := ask(cmd.Context(), s, f.pick)
		if err != nil {
			return err
		}
		return s.printRules(cmd, rules)
	}
	return cmd
}

func aclDeleteCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete [USER...]",
		Short:   "Delete the rules that name exactly these users and resources",
		Example: "  millrace acl delete alice --topic orders --producer --yes\n  millrace acl delete alice --yes",
	}
	var f ruleFlags
	parse := f.declareFilter(cmd)
	declareYes(cmd)
	remove := func(cmd *cobra.Command, c *cluster) error {
		rules, err := await(cmd.Context(), c, f.pick)
		switch {
		case err != nil:
			return err
		case len(rules) == 0:
			return errors.New(`no rule matches; "millrace acl list" shows them, and one on a prefix needs --prefixed`)
		}
		described := describeRules(rules)
		if err := s.confirmShown(cmd, described, described.rows(), "this deletes "+counted(len(rules), "rule")); err != nil {
			return err
		}
		if err := awaitDone(cmd.Context(), c, func(ctx context.Context, c *cluster) error { return c.deleteRules(ctx, rules) }); err != nil {
			return err
		}
		notef(cmd, "deleted %s", counted(len(rules), "rule"))
		return s.printRules(cmd, rules)
	}
	cmd.RunE = func(cmd *cobra.Command, users []string) error {
		if err := parse(users); err != nil {
			return err
		}
		if f.Empty() {
			return usageError(cmd, errors.New("say which rules, by a user or a resource"))
		}
		return s.connected(cmd, remove)
	}
	return cmd
}
