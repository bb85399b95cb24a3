// Package dial holds the address, TLS and SASL flags of the client commands, and tells
// why a broker turns a connection away.
//
// Flags, variables and a properties file resolve to a Target, whose Security
// configures a client. A Watch then follows the
// client's connections, and picks out the failures that no retry would mend.
package dial
