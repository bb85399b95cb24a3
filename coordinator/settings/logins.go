package settings

import "time"

var loginDefinitions = []Definition{
	Definition{Name: "sasl.enabled.mechanisms", Type: List, Default: "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512", choices: []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}}.
		like(".+", "one or more of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512").does("The mechanisms that SASL listeners offer."),
	long("connections.max.reauth.ms", millis, 0, 0).
		does("How long a SASL login lasts before the client must repeat it; 0 is for ever. A client that cannot repeat it is disconnected."),
	integer("connection.failed.authentication.delay.ms", millis, 100, 0).
		does("How long the answer to a failed login is held back. For an address that keeps failing it doubles, up to 32 times this or 5 s."),
	long("login.timeout.ms", millis, 10_000, 1).does("How long a connection has for its TLS handshake and its login."),
	integer("login.max.requests", count, 8, 5).does("The most requests in one login, ApiVersions included."),
	integer("sasl.server.max.receive.size", bytes, 16*kib, 512).does("The largest request during a login."),
	integer("max.connections.before.login", count, 2048, 1).
		does("The most connections that have not logged in, and never over half of all. One more closes the oldest of the address that has most."),
	text("ssl.principal.mapping.rules", "DEFAULT").
		does("How a certificate's subject becomes a user's name: a list of `RULE:pattern/replacement/`, each perhaps with L or U, and DEFAULT."),
}

// Logins is a node's settings for finding out who its clients are.
type Logins struct {
	Mechanisms      []string
	SessionLifetime time.Duration // Zero is no limit.
	FailureDelay    time.Duration
	Timeout         time.Duration
	MaxRequests     int
	MaxRequestBytes int
	MaxConnections  int
	PrincipalRules  string
}

func (r reader) logins() Logins {
	return Logins{
		Mechanisms:      splitList(r.text("sasl.enabled.mechanisms")),
		SessionLifetime: r.duration("connections.max.reauth.ms"),
		FailureDelay:    r.duration("connection.failed.authentication.delay.ms"),
		Timeout:         r.duration("login.timeout.ms"),
		MaxRequests:     r.int("login.max.requests"),
		MaxRequestBytes: r.int("sasl.server.max.receive.size"),
		MaxConnections:  r.int("max.connections.before.login"),
		PrincipalRules:  r.text("ssl.principal.mapping.rules"),
	}
}
