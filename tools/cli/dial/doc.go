// Package dial holds the TLS and SASL flags of the client commands, and tells
// why a broker turns a connection away.
//
// Flags load into a Security, which configures a client. A Watch then follows the
// client's connections, and picks out the failures that no retry would mend.
package dial
