package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"millrace/coordinator/access"
	"millrace/coordinator/settings"
	"millrace/tools/cli/acl"
	"millrace/tools/cli/clientconfig"
	"millrace/tools/cli/display"
)

var prefixSyntax = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,248}$`)

// A tenantCreation makes the tenant's resource first, which claims the name and the prefix, so
// that a second run knows the rest for its own. The quotas come before the login, so that none is ever
// unlimited. The rules come last and at once, so that a tenant without them has never been at work.
type tenantCreation struct {
	*shared
	tenantLimits
	tenant   access.Tenant
	password newPassword
	adopt    bool

	passwordGiven bool // By a flag, not by default.
	resumes       bool // The resource exists.
}

func tenantCreateCommand(s *shared) *cobra.Command {
	t := &tenantCreation{shared: s}
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a tenant: its limits, quotas, rules and login",
		Long: "Create a tenant: its limits, quotas, rules and login.\n\n" +
			"It may use the topics, groups and transactional ids that begin with its prefix, and nothing else.\n" +
			"After an interruption, run the same command again.",
		Example: "  millrace tenant create acme --max-partitions 100 --max-bytes 50GiB --produce 10MB/s --fetch 20MB/s\n" +
			"  millrace tenant create billing --prefix billing- --adopt",
		Args: loginArgument("tenant"),
	}
	cmd.Flags().StringVar(&t.tenant.Prefix, "prefix", "", "the `TEXT` with which its names begin (default: NAME and a dot)")
	cmd.Flags().BoolVar(&t.adopt, "adopt", false, "take over a user of that name, and the topics and groups under the prefix, and accept others' rules there")
	t.tenantLimits.declare(cmd)
	t.password.declare(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t.tenant.Name = args[0]
		if err := checkNewUserName(args[0]); err != nil {
			return err
		}
		t.passwordGiven = t.password.generate || cmd.Flags().Changed("new-password-file")
		t.password.generate = t.password.generate || !t.passwordGiven
		return s.connected(cmd, t.run)
	}
	return cmd
}

func (t *tenantCreation) run(cmd *cobra.Command, c *cluster) error {
	ctx := cmd.Context()
	if cmd.Flags().Changed("prefix") && t.tenant.Prefix == "" {
		return errors.New("--prefix is empty")
	}
	e, err := await(ctx, c, t.survey)
	if err != nil {
		return err
	}
	if err := t.check(e); err != nil {
		return fmt.Errorf("%v: %w", tenantResource(t.tenant.Name), err)
	}
	credentials := t.credentials(e)
	if len(credentials) > 0 {
		if err := t.password.obtain(ctx, t.tenant.Name); err != nil {
			return err
		}
	}
	if err := awaitDone(ctx, c, t.claim); err != nil {
		return err
	}
	if err := awaitDone(ctx, c, func(ctx context.Context, c *cluster) error { return t.equip(ctx, c, credentials) }); err != nil {
		return fmt.Errorf("%w\nthe tenant is unfinished; run the same command again", err)
	}
	return t.report(cmd, c, e, len(credentials) > 0)
}

// survey settles the prefix, and refuses to change a tenant that is finished.
func (t *tenantCreation) survey(ctx context.Context, c *cluster) (*estate, error) {
	old, err := c.tenant(ctx, t.tenant.Name)
	if t.resumes = err == nil; !t.resumes && !errors.Is(err, errNoSuchTenant) {
		return nil, err
	}
	t.tenant.Prefix = cmp.Or(t.tenant.Prefix, old.Prefix, t.tenant.Name+".")
	e, err := c.estate(ctx)
	switch {
	case err != nil || !t.resumes:
		return e, err
	case t.tenant.Prefix != old.Prefix:
		return nil, fmt.Errorf("%v exists with the prefix %q, which cannot change; delete the tenant first", tenantResource(old.Name), old.Prefix)
	case e.finished(old) && t.changes(old, e.quotas[userEntity(old.Name)]):
		return nil, fmt.Errorf(`%v exists with other limits; change them with "millrace tenant alter"`, tenantResource(old.Name))
	}
	return e, nil
}

func (t *tenantCreation) check(e *estate) error {
	if !prefixSyntax.MatchString(t.tenant.Prefix) {
		return fmt.Errorf(`no topic could begin with %.80q; choose a --prefix of letters, digits, ".", "_" and "-"`, t.tenant.Prefix)
	}
	if e.is(access.Off) {
		return errors.New(`ACLs are off, so nothing would keep tenants apart; first run "millrace acl mode enforce", or "millrace acl mode audit" to try them out`)
	}
	if how := e.overreach(t.tenant); how != "" {
		return fmt.Errorf("%s, so nothing would confine it; undo that first, or choose another name", how)
	}
	if t.resumes || t.adopt {
		return nil
	}
	var taken []string
	if e.logins[t.tenant.Name] != nil || len(e.rulesOf(t.tenant)) > 0 {
		taken = append(taken, "a user of that name")
	}
	for noun, names := range map[string][]string{"topic": e.topicsOf(t.tenant), "group": e.groupsOf(t.tenant)} {
		if len(names) > 0 {
			taken = append(taken, fmt.Sprintf("%s such as %q", counted(len(names), noun), clipped(names[0])))
		}
	}
	var objections []string
	if slices.Sort(taken); len(taken) > 0 {
		objections = append(objections, "it would take over "+strings.Join(taken, ", and "))
	}
	if open := e.openings(t.tenant); len(open) > 0 {
		objections = append(objections, "it would be open to others by "+someRules(open))
	}
	if len(objections) > 0 {
		return fmt.Errorf("%s; choose another name or --prefix, or add --adopt", strings.Join(objections, "; "))
	}
	return e.groupsErr
}

// credentials are those to store. A password that may be in use is replaced only when one is given
// with --adopt. That of a run which failed is not in use: it may be stored in part, and was never shown.
func (t *tenantCreation) credentials(e *estate) login {
	old := e.logins[t.tenant.Name]
	replace := e.unused(t.tenant)
	if t.adopt {
		replace = t.passwordGiven
	}
	if old != nil && !replace {
		return nil
	}
	credentials := login{}
	for _, m := range access.Mechanisms {
		credentials[m] = cmp.Or(old[m], access.MinIterations)
	}
	return credentials
}

func (t *tenantCreation) claim(ctx context.Context, c *cluster) error {
	change := t.settings()
	change.values[settings.TenantPrefix] = &t.tenant.Prefix
	return change.send(ctx, c.client, tenantResource(t.tenant.Name), false)
}

func (t *tenantCreation) equip(ctx context.Context, c *cluster, credentials login) error {
	if err := c.alterQuotas(ctx, userEntity(t.tenant.Name), t.quotas); err != nil {
		return err
	}
	if err := t.password.store(ctx, c, t.tenant.Name, credentials); err != nil {
		return err
	}
	return c.createRules(ctx, acl.TenantRules(t.tenant))
}

type tenantCreated struct {
	tenantOutcome
	Enforced bool   `json:"enforced"`
	Password string `json:"password,omitempty"` // Only one that was generated.
	// Client holds the settings of a Kafka client, but for the password and the authority to trust.
	Client map[string]string `json:"client"`
}

func (t *tenantCreation) report(cmd *cobra.Command, c *cluster, e *estate, passwordSet bool) error {
	status, name := "created", t.tenant.Name
	if t.resumes && e.finished(t.tenant) && !passwordSet {
		status = "kept"
	}
	outcome, rows := t.outcome(t.tenant, status)
	file := t.passwordFile(passwordSet)
	try := slices.Concat([]string{"millrace", "topic", "create", t.tenant.Prefix + "events", "--brokers", strings.Join(c.seeds, ",")}, c.security.TrustFlags(), []string{"--user", name, "--password-file", file})
	mechanism := access.SHA512
	if !passwordSet && e.logins[name][mechanism] == 0 {
		mechanism, try = access.SHA256, append(try, "--mechanism", "scram-sha-256")
	}
	created := tenantCreated{outcome, e.is(access.Enforce), t.password.shown(), clientSettings(c, name, mechanism)}
	if created.Password != "" {
		rows = append(rows, []string{"password: " + created.Password})
	}
	rows = append(rows, nil, []string{"to try it, with its password in the file " + display.Command(file) + ":"}, []string{"  " + display.Command(try...)}, []string{"for Kafka clients, with the password in place of PASSWORD:"})
	for _, key := range []string{"bootstrap.servers", "security.protocol", "sasl.mechanism"} {
		rows = append(rows, []string{"  " + key + "=" + created.Client[key]})
	}
	rows = append(rows, []string{"and for Java:"}, []string{"  " + clientconfig.JAASLine(name, "PASSWORD")},
		[]string{"or for librdkafka:"}, []string{"  sasl.username=" + name}, []string{"  sasl.password=PASSWORD"})
	defer t.advise(cmd, c, e, passwordSet)
	return t.print(cmd, created, rows)
}

// passwordFile is the one that the password came from, if it can be read again, or else a name
// to save it under. Only a flag beats the variables, which hold the caller's own password.
func (t *tenantCreation) passwordFile(passwordSet bool) string {
	path := t.password.file
	if info, err := os.Stat(path); passwordSet && err == nil && info.Mode().IsRegular() && path != "-" && !strings.HasPrefix(path, "/dev/") {
		return path
	}
	return t.tenant.Name + ".password"
}

func clientSettings(c *cluster, user string, mechanism access.Mechanism) map[string]string {
	protocol := "SASL_PLAINTEXT"
	if c.security.TLS != nil {
		protocol = "SASL_SSL"
	}
	return map[string]string{
		"bootstrap.servers": strings.Join(c.seeds, ","), "security.protocol": protocol, "sasl.mechanism": mechanism.String(), "sasl.username": user,
	}
}

func (t *tenantCreation) advise(cmd *cobra.Command, c *cluster, e *estate, passwordSet bool) {
	if !passwordSet {
		notef(cmd, "its password is as it was; to replace it: %s", display.Command("millrace", "user", "password", t.tenant.Name, "--generate"))
	} else if t.password.generate {
		notef(cmd, shownOnce)
	}
	if c.security.SASL == nil {
		notef(cmd, "this command needed no login; the tenant needs the address of a sasl_ssl or sasl_plaintext listener")
	}
	others := slices.DeleteFunc(e.rulesOf(t.tenant), func(r access.Rule) bool { return slices.Contains(acl.TenantRules(t.tenant), r) })
	if len(others) > 0 {
		notef(cmd, "it keeps %s, such as: %s", counted(len(others), "other rule"), acl.Sentence(others[0]))
	}
	if r, found := acl.OpenBeyond(e.rules, t.tenant); found {
		notef(cmd, "like every user, it may go beyond its prefix, by the rule: %s", acl.Sentence(r))
	}
	e.noteOpenings(cmd, t.tenant)
	noteOverrides(cmd, t.tenant, overrides(e.quotas, t.tenant.Name, t.quotas))
	e.noteBlindness(cmd, c)
	e.noteMode(cmd)
}
