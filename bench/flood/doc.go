// Package flood is a tenant that takes all it can get, so that only its quota holds it back.
//
// Its clients do next to no work: they send the same values again and again, and wait on
// the broker. They check that no request is refused, but not what is stored.
package flood
