// Package load writes records whose bytes follow from their place in the log, so
// that a reader can tell a lost, invented, repeated or misplaced record.
//
// A test makes a Ledger, starts a Run, does something to the broker, ends the
// run, and calls Verify. It may then start another run.
package load
