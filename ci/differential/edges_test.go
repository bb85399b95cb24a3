package differential

import "github.com/twmb/franz-go/pkg/kmsg"

// playEdges sends what the other scenarios would draw too seldom, or never.
func playEdges(s *sequence) {
	s.respellHosts()
	s.storeOddCredentials()
	s.setOddQuotas()
	s.tryOddSettings()
}

// respellHosts replaces rules by the same ones in another spelling, which must stay.
func (s *sequence) respellHosts() {
	for _, hosts := range [][2]string{{"0:0:0:0:0:0:0:1", "::1"}, {"127.0.0.5", "127.0.0.5/32"}, {"127.0.0.1/31", "127.0.0.0/31"}} {
		old := s.storableRule()
		next, f := old, everyRule
		old.Host, next.Host, f.Host = hosts[0], hosts[1], &hosts[0]
		s.ask(&kmsg.CreateACLsRequest{Version: s.version(kmsg.CreateACLs), Creations: []rule{old, next}})
		s.ask(&kmsg.DeleteACLsRequest{Version: s.version(kmsg.DeleteACLs), Filters: []filter{f}})
	}
	s.describeACLsBy(everyRule)
}

func (s *sequence) storeOddCredentials() {
	m := pick(s, scramMechanisms...)
	unsalted, short := m.credential(s.prefix+"unsalted"), m.credential(s.prefix+"short")
	unsalted.Salt, short.SaltedPassword = []byte{}, short.SaltedPassword[1:]
	s.note(oddCredential)
	s.ask(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{unsalted, short}})
}

func (s *sequence) setOddQuotas() {
	limitConnections := func(kind, name string, validateOnly bool) {
		e := quotaEntry{Entity: []quotaPart{{Type: kind, Name: &name}}, Ops: []quotaEdit{{Key: connectionRate, Value: ample}}}
		s.ask(&kmsg.AlterClientQuotasRequest{Version: s.version(kmsg.AlterClientQuotas), ValidateOnly: validateOnly, Entries: []quotaEntry{e}})
	}
	s.note(userConnections)
	limitConnections(pick(s, byUser, byClient), s.prefix+"u", true)
	s.note(looseAddress)
	limitConnections(byAddress, "127.1", true)
	limitConnections(byAddress, "0:0:0:0:0:0:0:1", false)
	s.note(longAddress)
	s.ask(&kmsg.DescribeClientQuotasRequest{Version: s.version(kmsg.DescribeClientQuotas)})
}

// tryOddSettings only validates, so that the brokers stay alike.
func (s *sequence) tryOddSettings() {
	const topic, broker = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker
	const logger, metrics = kmsg.ConfigResourceTypeBrokerLogger, kmsg.ConfigResourceTypeClientMetrics
	type edit = kmsg.IncrementalAlterConfigsRequestResourceConfig
	try := func(t trait, kind kmsg.ConfigResourceType, name string, e edit) {
		r := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name, Configs: []edit{e}}
		s.note(t)
		s.ask(&kmsg.IncrementalAlterConfigsRequest{
			Version: s.version(kmsg.IncrementalAlterConfigs), ValidateOnly: true, Resources: []kmsg.IncrementalAlterConfigsRequestResource{r},
		})
	}
	try(unsafeSetting, broker, "1", edit{Name: "unclean.leader.election.enable", Value: new("true")})
	try(unsafeSetting, broker, "1", edit{Name: "leader.replication.throttled.rate", Value: new("0")})
	try(unsafeSetting, topic, "__consumer_offsets", edit{Name: "cleanup.policy", Value: new("delete")})
	try(dropsMinInSync, broker, "", edit{Name: minInSync, Op: kmsg.IncrementalAlterConfigOpDelete})
	try(lackingKind, metrics, s.prefix+"m", edit{Name: "interval.ms", Value: new("1000")})
	s.note(lackingKind)
	s.ask(&kmsg.DescribeConfigsRequest{Version: s.version(kmsg.DescribeConfigs), Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: logger, ResourceName: "1", ConfigNames: []string{noSuchSetting}},
	}})
}
