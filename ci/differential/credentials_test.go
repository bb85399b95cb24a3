package differential

import "github.com/twmb/franz-go/pkg/kmsg"

// playCredentials stores, lists and deletes SCRAM credentials.
func playCredentials(s *sequence) {
	for range 12 {
		s.alterCredentials()
		s.steps(2, s.describeCredentials)
	}
}

// enrolment gives users the password for one mechanism, since a request cannot name a user twice.
func enrolment(m scramMechanism, names ...string) kmsg.Request {
	req := &kmsg.AlterUserSCRAMCredentialsRequest{}
	for _, name := range names {
		req.Upsertions = append(req.Upsertions, m.credential(name))
	}
	return req
}

func (s *sequence) anyUser() string {
	return mostly(s, s.prefix+pick(s, "u", "v", "w", "x"), "", s.prefix+"a, b=c", s.prefix+"é")
}

func (s *sequence) alterCredentials() {
	req := &kmsg.AlterUserSCRAMCredentialsRequest{Version: s.version(kmsg.AlterUserSCRAMCredentials)}
	if s.oneIn(2) {
		req.Deletions = some(s, func() kmsg.AlterUserSCRAMCredentialsRequestDeletion {
			return kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: s.anyUser(), Mechanism: mostly(s, pick(s, scramMechanisms...).code, 0, 3, -1)}
		})
	}
	req.Upsertions = some(s, func() kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
		c := pick(s, scramMechanisms...).credential(s.anyUser())
		switch s.IntN(12) {
		case 0:
			c.Mechanism = pick[int8](s, 0, 3, -1)
		case 1, 2, 3:
			c.Iterations = pick[int32](s, 4095, 8192, 16384, 16385, 0, -1)
		}
		return c
	})
	s.ask(req)
}

func (s *sequence) describeCredentials() {
	users := some(s, func() kmsg.DescribeUserSCRAMCredentialsRequestUser {
		return kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: mostly(s, s.anyUser(), "alice")}
	})
	if s.oneIn(3) && s.kafka.user == nil { // Kafka never answers if it must deny a null list.
		users = nil
	}
	s.ask(&kmsg.DescribeUserSCRAMCredentialsRequest{Version: s.version(kmsg.DescribeUserSCRAMCredentials), Users: users})
}
