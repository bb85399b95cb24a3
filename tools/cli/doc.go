// Package cli is the millrace command line: the root command, and the commands
// that speak the Kafka protocol to any broker. Package serve runs the broker.
//
// Data goes to stdout; progress and errors go to stderr. Text from users and
// brokers is escaped wherever people read it. Read root.go first.
package cli
