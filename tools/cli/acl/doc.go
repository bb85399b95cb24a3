// Package acl turns what people mean into access rules, and verdicts into words.
// It does no IO: coordinator/access decides, as it does in a broker.
package acl
