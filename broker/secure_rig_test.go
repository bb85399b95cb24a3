package broker_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"millrace/broker"
	"millrace/coordinator/access"
)

const superuser = "root"

func passwordOf(user string) string { return "password-of-" + user }

// A securedNode enforces ACLs. Its methods make changes as the superuser.
type securedNode struct {
	*testing.T
	node               *broker.Node
	cfg                broker.Config
	stop               func()
	saslAddr, openAddr string
	root               *adminConn
	audit              *auditLog
}

// startSecured starts a node with two listeners: the first with SASL, the second without.
func startSecured(t *testing.T, overrides map[string]string, adjust ...func(*broker.Config)) *securedNode {
	t.Helper()
	s := &securedNode{T: t, cfg: nodeConfig(t, overrides), audit: &auditLog{}}
	loopback := netip.MustParseAddrPort("127.0.0.1:0")
	s.cfg.Listeners = []broker.Listener{{Addr: loopback, SASL: true}, {Addr: loopback}}
	s.cfg.Superuser.Name, s.cfg.Superuser.Password = superuser, passwordOf(superuser)
	s.cfg.Audit = slog.New(slog.NewJSONHandler(s.audit, nil))
	for _, f := range adjust {
		f(&s.cfg)
	}
	s.start()
	return s
}

// start may follow stop, to run the node again on the same data.
func (s *securedNode) start() {
	s.Helper()
	s.node, s.stop = launchNode(s.T, newSystem(s.T), s.cfg)
	awaitStart(s.T, s.node)
	s.saslAddr, s.openAddr = s.node.Addrs()[0].String(), s.node.Addrs()[1].String()
	s.root = s.dialAs(superuser)
}

func (s *securedNode) dialAnonymous() *adminConn { return dialAdmin(s.T, s.openAddr) }

// dialAs logs in by PLAIN.
func (s *securedNode) dialAs(user string) *adminConn {
	s.Helper()
	a := dialAdmin(s.T, s.saslAddr)
	a.must(kerr.ErrorForCode(askAdmin[*kmsg.SASLHandshakeResponse](a, 1, &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"}).ErrorCode))
	token := []byte("\x00" + user + "\x00" + passwordOf(user))
	a.must(kerr.ErrorForCode(askAdmin[*kmsg.SASLAuthenticateResponse](a, 2, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: token}).ErrorCode))
	return a
}

// clientAs logs in by SCRAM-SHA-256.
func (s *securedNode) clientAs(user string, opts ...kgo.Opt) *kgo.Client {
	s.Helper()
	return newClient(s.T, s.saslAddr, append(opts, kgo.SASL(scram.Auth{User: user, Pass: passwordOf(user)}.AsSha256Mechanism()))...)
}

// addUser gives user a SCRAM-SHA-256 credential for passwordOf(user), and no rights.
func (s *securedNode) addUser(user string) {
	s.Helper()
	resp := askAdmin[*kmsg.AlterUserSCRAMCredentialsResponse](s.root, 0, credentialRequest(s.root, user))
	s.root.must(kerr.ErrorForCode(resp.Results[0].ErrorCode))
}

func credentialRequest(a *adminConn, user string) *kmsg.AlterUserSCRAMCredentialsRequest {
	salt := []byte("salt-of-" + user)
	salted, err := access.SHA256.SaltPassword(passwordOf(user), salt, access.MinIterations)
	a.must(err)
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{
		Name: user, Mechanism: int8(access.SHA256), Iterations: access.MinIterations, Salt: salt, SaltedPassword: salted,
	}}}
}

// allowing is a literal rule for any host.
func allowing(user string, op kmsg.ACLOperation, r access.Resource) access.Rule {
	return access.Rule{
		Resource: r, Pattern: kmsg.ACLResourcePatternTypeLiteral, Principal: access.UserPrefix + user, Host: access.Wildcard,
		Operation: op, Permission: kmsg.ACLPermissionTypeAllow,
	}
}

// owning allows user everything on the topics, groups and transactional ids under a prefix.
func owning(user, prefix string) (rules []access.Rule) {
	for _, r := range []access.Resource{access.Topic(prefix), access.Group(prefix), access.TransactionalID(prefix)} {
		rule := allowing(user, kmsg.ACLOperationAll, r)
		rule.Pattern = kmsg.ACLResourcePatternTypePrefixed
		rules = append(rules, rule)
	}
	return rules
}

func createRulesRequest(rules ...access.Rule) *kmsg.CreateACLsRequest {
	req := &kmsg.CreateACLsRequest{}
	for _, r := range rules {
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: r.Type, ResourceName: r.Name, ResourcePatternType: r.Pattern,
			Principal: r.Principal, Host: r.Host, Operation: r.Operation, PermissionType: r.Permission,
		})
	}
	return req
}

func deleteRulesRequest(rules ...access.Rule) *kmsg.DeleteACLsRequest {
	req := &kmsg.DeleteACLsRequest{}
	for _, r := range rules {
		req.Filters = append(req.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: r.Type, ResourceName: &r.Name, ResourcePatternType: r.Pattern,
			Principal: &r.Principal, Host: &r.Host, Operation: r.Operation, PermissionType: r.Permission,
		})
	}
	return req
}

func (s *securedNode) addRules(rules ...access.Rule) {
	s.Helper()
	for _, result := range askAdmin[*kmsg.CreateACLsResponse](s.root, 3, createRulesRequest(rules...)).Results {
		s.root.must(kerr.ErrorForCode(result.ErrorCode))
	}
}

func (s *securedNode) removeRules(rules ...access.Rule) {
	s.Helper()
	for _, result := range askAdmin[*kmsg.DeleteACLsResponse](s.root, 3, deleteRulesRequest(rules...)).Results {
		s.root.must(kerr.ErrorForCode(result.ErrorCode))
	}
}

func quotaRequest(user string, kind access.QuotaKind, rate float64) *kmsg.AlterClientQuotasRequest {
	return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &user}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: kind.String(), Value: rate, Remove: rate == 0}},
	}}}
}

// setQuota removes the quota if rate is zero.
func (s *securedNode) setQuota(user string, kind access.QuotaKind, rate float64) {
	s.Helper()
	resp := askAdmin[*kmsg.AlterClientQuotasResponse](s.root, 1, quotaRequest(user, kind, rate))
	s.root.must(kerr.ErrorForCode(resp.Entries[0].ErrorCode))
}

func (s *securedNode) setMode(mode access.Mode) {
	s.Helper()
	s.root.must(kerr.ErrorForCode(s.root.alter(brokerOwner(""), setTo("acl.mode", mode.String()))))
}

// An auditLog keeps the lines of a JSON handler.
type auditLog struct {
	mu   sync.Mutex
	text []byte
}

// An auditLine is a line's fields, as text.
type auditLine map[string]string

func (l *auditLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, line...)
	return len(line), nil
}

func (l *auditLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.text)
}

// find returns the lines that have all of want's fields.
func (l *auditLog) find(want auditLine) (found []auditLine) {
	for text := range bytes.Lines([]byte(l.String())) {
		if line := parseAuditLine(text); line.has(want) {
			found = append(found, line)
		}
	}
	return found
}

func parseAuditLine(text []byte) auditLine {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		panic(fmt.Sprintf("the audit line %q: %v", text, err))
	}
	line := auditLine{}
	for name, raw := range fields {
		var value string
		if json.Unmarshal(raw, &value) != nil {
			value = string(raw)
		}
		line[name] = value
	}
	return line
}

func (line auditLine) has(want auditLine) bool {
	for name, value := range want {
		if line[name] != value {
			return false
		}
	}
	return true
}

// wantAudit checks for a line that was written before the last answer.
func (s *securedNode) wantAudit(want auditLine) {
	s.Helper()
	if len(s.audit.find(want)) == 0 {
		s.Errorf("no audit line has %v in:\n%s", want, s.audit)
	}
}
