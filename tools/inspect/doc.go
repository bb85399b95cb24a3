// Package inspect is "millrace inspect": it reads a node's files offline, and saves what it can of
// damaged ones into a new place.
//
// It parses nothing itself. The engine runs its own recovery over files that source.go opens
// for reading only, so no command here can change them. Read engine/inspection.go first,
// then verify.go and salvage.go.
package inspect
