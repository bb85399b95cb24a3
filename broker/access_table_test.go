package broker_test

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
	"millrace/coordinator/access"
)

func (r right) refusal() *kerr.Error {
	return map[kmsg.ACLResourceType]*kerr.Error{
		kmsg.ACLResourceTypeTopic: kerr.TopicAuthorizationFailed, kmsg.ACLResourceTypeGroup: kerr.GroupAuthorizationFailed,
		kmsg.ACLResourceTypeTransactionalId: kerr.TransactionalIDAuthorizationFailed, kmsg.ACLResourceTypeCluster: kerr.ClusterAuthorizationFailed,
	}[r.kind]
}

func (r right) String() string {
	return fmt.Sprintf("`%v` on the %s", r.op, strings.ReplaceAll(strings.ToLower(r.kind.String()), "_", " "))
}

func (row accessRow) String() string {
	return strings.TrimSpace(mirrorwire.KeyName(row.key) + " " + row.form)
}

// ways lists the sets of rights that are enough.
func (row accessRow) ways() [][]right {
	if row.or == (right{}) {
		return [][]right{row.needs}
	}
	return [][]right{row.needs, append(slices.Clone(row.needs[:len(row.needs)-1]), row.or)}
}

// lacking lists the rights that a user must lack to fail at the row's need i.
func (row accessRow) lacking(i int) []right {
	if i == len(row.needs)-1 && row.or != (right{}) {
		return []right{row.needs[i], row.or}
	}
	return row.needs[i : i+1]
}

type versionRanges map[kmsg.Key]kmsg.ApiVersionsResponseApiKey

func (a *adminConn) advertised() versionRanges {
	ranges := versionRanges{}
	for _, api := range askAdmin[*kmsg.ApiVersionsResponse](a, 0, &kmsg.ApiVersionsRequest{}).ApiKeys {
		ranges[kmsg.Key(api.ApiKey)] = api
	}
	return ranges
}

// of lists the versions that have a row's form, from the oldest.
func (r versionRanges) of(row accessRow) (versions []int16) {
	for v := max(r[row.key].MinVersion, row.since); v <= r[row.key].MaxVersion; v++ {
		versions = append(versions, v)
	}
	return versions
}

// An accessTable is a node with a connection for each kind of user.
type accessTable struct {
	*securedNode
	versions versionRanges
	conns    map[string]*adminConn
	scenes   int
}

const anonymousUser, stranger = "ANONYMOUS", "stranger" // Neither has any rule.

// allowedUser has just the rights of a row's way i.
func allowedUser(i int) string { return fmt.Sprint("allowed-", i) }

// deniedUser has every right but a row's need i.
func deniedUser(i int) string { return fmt.Sprint("denied-", i) }

func newAccessTable(t *testing.T) *accessTable {
	s := startCoordinating(t)
	table := &accessTable{securedNode: s, versions: s.root.advertised(), conns: map[string]*adminConn{anonymousUser: s.dialAnonymous()}}
	for _, user := range []string{stranger, allowedUser(0), allowedUser(1), deniedUser(0), deniedUser(1), deniedUser(2)} {
		s.addUser(user)
		table.conns[user] = s.dialAs(user)
	}
	for i := range 3 {
		for _, r := range []access.Resource{access.Topic("*"), access.Group("*"), access.TransactionalID("*"), access.Cluster} {
			s.addRules(allowing(deniedUser(i), kmsg.ACLOperationAll, r))
		}
	}
	return table
}

func (table *accessTable) newScene() *scene {
	table.scenes++
	c := newScene(table.root, fmt.Sprintf("scene-%d.", table.scenes))
	c.serial = table.scenes
	return c
}

func (row accessRow) rules(c *scene) (rules []access.Rule) {
	for i, way := range row.ways() {
		for _, r := range way {
			rules = append(rules, allowing(allowedUser(i), r.op, c.resource(r.kind)))
		}
	}
	for i := range row.needs {
		for _, r := range row.lacking(i) {
			rule := allowing(deniedUser(i), r.op, c.resource(r.kind))
			if rule.Permission = kmsg.ACLPermissionTypeDeny; r == row.or && r.kind != kmsg.ACLResourceTypeCluster {
				rule.Name = access.Wildcard // The right on any such resource would do.
			}
			rules = append(rules, rule)
		}
	}
	return rules
}

// check lets a row's request through at its oldest and its newest version, and by each of its ways.
func (table *accessTable) check(row accessRow) {
	versions, ways := table.versions.of(row), row.ways()
	if len(versions) == 0 {
		table.Fatalf("%v is not advertised", row)
	}
	for i, version := range []int16{versions[0], versions[len(versions)-1]} {
		if i > 0 && len(versions) == 1 && len(ways) == 1 {
			break
		}
		c := table.newScene()
		req, rules := row.build(c), row.rules(c)
		if req.Key() != row.key.Int16() {
			table.Fatalf("%v builds a %T", row, req)
		}
		table.addRules(rules...)
		before := c.state()
		if i == 0 {
			table.checkDenials(row, c, req)
		}
		if !bytes.Equal(c.state(), before) {
			table.Errorf("%v changed something although it was denied", row)
		}
		table.checkAllowed(row, c, req, version, allowedUser(i%len(ways)))
		if row.changes && bytes.Equal(c.state(), before) {
			table.Errorf("%v v%d changed nothing although it was allowed", row, version)
		}
		table.removeRules(rules...)
	}
}

// checkDenials tries every version.
func (table *accessTable) checkDenials(row accessRow, c *scene, req kmsg.Request) {
	failsAt := map[string]right{anonymousUser: row.needs[0], stranger: row.needs[0]}
	for i, need := range row.needs {
		failsAt[deniedUser(i)] = need
	}
	for user, need := range failsAt {
		for _, version := range table.versions.of(row) {
			what, want := fmt.Sprintf("%v v%d from %s", row, version, user), need.refusal()
			if version < row.silentBefore {
				want = nil
			}
			resp, frame := table.conns[user].exchange(version, req)
			table.root.wantOnly(what, resp, want)
			if row.lists != nil && bytes.Contains(frame, []byte(row.lists(c))) {
				table.Errorf("%s shows %s", what, row.lists(c))
			}
		}
	}
}

func (table *accessTable) checkAllowed(row accessRow, c *scene, req kmsg.Request, version int16, user string) {
	what := fmt.Sprintf("%v v%d from %s", row, version, user)
	resp, frame := table.conns[user].exchange(version, req)
	table.root.wantOnly(what, resp, row.gets)
	if row.lists != nil && !bytes.Contains(frame, []byte(row.lists(c))) {
		table.Errorf("%s does not show %s", what, row.lists(c))
	}
}

func (table *accessTable) checkOpen(row accessRow) {
	for _, version := range table.versions.of(row) {
		table.checkAllowed(row, nil, row.build(nil), version, anonymousUser)
		if row.gets == nil {
			table.checkAllowed(row, nil, row.build(nil), version, stranger)
		}
	}
}

func TestEveryRequestNeedsJustTheRightsOfItsRow(t *testing.T) {
	t.Parallel()
	table, rows := newAccessTable(t), accessRows()
	for key := range table.versions {
		if !slices.ContainsFunc(rows, func(row accessRow) bool { return row.key == key }) {
			t.Errorf("%s is advertised, and has no row in accessRows", key.Name())
		}
	}
	for _, row := range rows {
		if len(row.needs) == 0 {
			table.checkOpen(row)
		} else {
			table.check(row)
		}
	}
}

// In audit mode a user without rights gets what an allowed one does, and leaves a line for each right that it lacks.
func TestAuditModeServesEveryRequestAndLogsWhatItWouldDeny(t *testing.T) {
	t.Parallel()
	s := startCoordinating(t)
	table := &accessTable{securedNode: s, versions: s.root.advertised(), conns: map[string]*adminConn{}}
	s.setMode(access.Audit)
	var wanted []auditLine
	for i, row := range accessRows() {
		if len(row.needs) == 0 || strings.Contains(row.form, "acl.mode") {
			continue
		}
		user := fmt.Sprint("user-", i/20) // The log has only so many lines for each.
		if table.conns[user] == nil {
			s.addUser(user)
			table.conns[user] = s.dialAs(user)
		}
		c := table.newScene()
		table.checkAllowed(row, c, row.build(c), table.versions[row.key].MaxVersion, user)
		for _, need := range row.needs {
			if row.silentBefore != neverSpeaks {
				wanted = append(wanted, auditLine{
					"audit": "would_deny", "principal": access.UserPrefix + user, "host": "127.0.0.1", "request": mirrorwire.KeyName(row.key),
					"operation": need.op.String(), "resource_type": need.kind.String(), "resource": c.resource(need.kind).Name,
				})
			}
		}
	}
	lines := s.audit.find(nil)
	for _, want := range wanted {
		if !slices.ContainsFunc(lines, func(line auditLine) bool { return line.has(want) }) {
			t.Errorf("no audit line has %v", want)
		}
	}
	if denied := s.audit.find(auditLine{"audit": "denied"}); len(denied) > 0 {
		t.Errorf("logged as denied: %v", denied)
	}
}

func TestDocsListWhatEachRequestNeeds(t *testing.T) {
	const path = "../docs/access.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	place := regexp.MustCompile(`(?s)<!-- needs -->\n(.*)<!-- end of needs -->`).FindSubmatchIndex(page)
	if place == nil {
		t.Fatalf("%s has no place for the table", path)
	}
	rows := accessRows()
	slices.SortStableFunc(rows, func(a, b accessRow) int { return cmp.Compare(mirrorwire.KeyName(a.key), mirrorwire.KeyName(b.key)) })
	table := []byte("| Request | Needs |\n| --- | --- |\n")
	for _, row := range rows {
		table = fmt.Appendf(table, "| %v | %s |\n", row, row.inWords())
	}
	if flag.Lookup("update").Value.String() == "true" {
		if err := os.WriteFile(path, slices.Replace(page, place[2], place[3], table...), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !slices.Equal(page[place[2]:place[3]], table) {
		t.Error("docs/access.md is out of date; run: go test ./broker -run Docs -update")
	}
}

func (row accessRow) inWords() string {
	var needs []string
	for _, need := range row.needs {
		needs = append(needs, need.String())
	}
	switch last := len(needs) - 1; {
	case last < 0:
		return "nothing"
	case row.or == right{}:
	case row.or.kind != kmsg.ACLResourceTypeCluster:
		needs[last] += " or " + strings.Replace(row.or.String(), "the", "any", 1)
	default:
		needs[last] += " or " + row.or.String()
	}
	if row.silentBefore == neverSpeaks {
		return strings.Join(needs, ", and ") + ", for it to be listed"
	}
	return strings.Join(needs, ", and ")
}
