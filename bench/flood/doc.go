// Package flood is a tenant that takes all it can get, so that only its quota holds it back.
//
// [Stock] is franz-go. The other clients do next to no work, and so can share a machine with
// a measurement of latency: they send one encoded request again and again, and wait on the
// broker. All check that no request is refused, but not what is stored.
//
// Read flood.go first.
package flood
