package differential

import (
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	quotaPart  = kmsg.AlterClientQuotasRequestEntryEntity
	quotaEdit  = kmsg.AlterClientQuotasRequestEntryOp
	quotaEntry = kmsg.AlterClientQuotasRequestEntry
)

const (
	byUser, byClient, byAddress = "user", "client-id", "ip"
	connectionRate              = "connection_creation_rate"
	// ample is a quota that no sequence uses up. A default applies to the harness too.
	ample = 1e9
)

var clientQuotas = []string{"producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate"}

// playQuotas sets, lists and removes quotas.
func playQuotas(s *sequence) {
	for range 14 {
		s.alterQuotas()
		s.steps(3, s.describeQuotas)
		s.ask(&kmsg.DescribeClientQuotasRequest{Version: s.version(kmsg.DescribeClientQuotas)})
	}
	s.repeatEntity()
}

// repeatEntity leaves the brokers with different quotas, so it comes last.
func (s *sequence) repeatEntity() {
	e := quotaEntry{Entity: []quotaPart{{Type: byUser, Name: new(s.prefix + "twice")}}, Ops: []quotaEdit{{Key: pick(s, clientQuotas...), Value: ample}}}
	s.ask(&kmsg.AlterClientQuotasRequest{Version: s.version(kmsg.AlterClientQuotas), Entries: []quotaEntry{e, e}})
	s.note(repeatedEntity)
	s.ask(&kmsg.DescribeClientQuotasRequest{Version: s.version(kmsg.DescribeClientQuotas)})
}

// anyQuotaName is null for the default. Kafka looks up an address that could be a host's name, so none could.
func (s *sequence) anyQuotaName(kind string) *string {
	if kind == byAddress {
		return mostly(s, pick(s, new("127.0.0.8"), new("127.0.0.9"), nil), new("1::2::3"), new("::1"), new(""))
	}
	return mostly(s, pick(s, new(s.prefix+"u"), new(s.prefix+"v"), nil), new(""), new(s.prefix+"a/b %é"), new("<default>"))
}

func (s *sequence) anyQuotaKinds() []string {
	return mostly(s, pick(s, []string{byUser}, []string{byClient}, []string{byUser, byClient}, []string{byClient, byUser}, []string{byAddress}),
		nil, []string{byUser, byAddress}, []string{byUser, byUser}, []string{"group"}, []string{""}, []string{byClient, "group"})
}

func (s *sequence) anyQuotaEntry() (e quotaEntry) {
	kinds, keys := s.anyQuotaKinds(), clientQuotas
	for _, kind := range kinds {
		e.Entity = append(e.Entity, quotaPart{Type: kind, Name: s.anyQuotaName(kind)})
	}
	wrongKeys := []string{"no_such_rate", ""}
	if slices.Contains(kinds, byAddress) {
		keys, wrongKeys = []string{connectionRate}, clientQuotas
	}
	e.Ops = some(s, func() quotaEdit {
		return quotaEdit{Key: mostly(s, pick(s, keys...), wrongKeys...), Value: mostly(s, pick(s, ample, 2*ample), 0, -1, ample+0.5, 3*ample, 1e19), Remove: s.oneIn(4)}
	})
	return e
}

// alterQuotas only validates a request with a repeat, of which Kafka alone would store something.
func (s *sequence) alterQuotas() {
	req := &kmsg.AlterClientQuotasRequest{Version: s.version(kmsg.AlterClientQuotas), ValidateOnly: s.oneIn(6), Entries: some(s, s.anyQuotaEntry)}
	seen := map[string]bool{}
	for _, e := range req.Entries {
		if len(e.Entity) == 2 && e.Entity[0].Type == e.Entity[1].Type {
			s.note(repeatedType)
			req.Entries, req.ValidateOnly = []quotaEntry{e}, true
			break
		}
		entity := grow("", reflect.ValueOf(e.Entity)).String() // Its parts are sorted.
		req.ValidateOnly, seen[entity] = req.ValidateOnly || seen[entity], true
	}
	s.ask(req)
}

func (s *sequence) describeQuotas() {
	req := &kmsg.DescribeClientQuotasRequest{Version: s.version(kmsg.DescribeClientQuotas), Strict: s.oneIn(2)}
	for _, kind := range s.anyQuotaKinds() {
		c := kmsg.DescribeClientQuotasRequestComponent{EntityType: kind, Match: pick(s, nil, s.anyQuotaName(kind))}
		if c.Match == nil {
			c.MatchType = pick(s, kmsg.QuotasMatchTypeDefault, kmsg.QuotasMatchTypeAny, kmsg.QuotasMatchTypeAny)
		}
		c.MatchType = mostly(s, c.MatchType, 0, 1, 2, 3)
		req.Components = append(req.Components, c)
	}
	s.ask(req)
}

// resetQuotas removes all quotas.
func (b *broker) resetQuotas() {
	req := &kmsg.AlterClientQuotasRequest{}
	for _, stored := range b.ask(&kmsg.DescribeClientQuotasRequest{}).(*kmsg.DescribeClientQuotasResponse).Entries {
		var e quotaEntry
		for _, part := range stored.Entity {
			e.Entity = append(e.Entity, quotaPart(part))
		}
		for _, v := range stored.Values {
			e.Ops = append(e.Ops, quotaEdit{Key: v.Key, Remove: true})
		}
		req.Entries = append(req.Entries, e)
	}
	if len(req.Entries) > 0 {
		b.must(b.control[0], req)
	}
}
