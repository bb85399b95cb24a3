// Package auth finds out who a client is, and keeps the audit log. It knows nothing
// of connections or of Kafka's requests: broker/login.go joins it to those.
//
// An Exchange is the server's half of one SASL login, by PLAIN or SCRAM. Both are
// checked against stored SCRAM credentials. A name that has none is given a decoy, so
// that its login takes the same steps and work as one with a wrong password. On a TLS
// listener, Subject and Mapping turn a certificate into a user's name instead.
//
// Three things bound what strangers can cost. A Lobby limits their connections, a
// Hasher the processor time of their passwords, and Failures the pace of their guesses.
// Each tells clients apart by Source, so that a flood falls on whoever sends it.
//
// No error or audit line holds a password, a key, or any part of a SASL message but
// the name of a user who exists.
//
// An Audit, a Lobby, a Hasher and a Failures each belong to one loop. Read exchange.go first.
package auth
