// Package web is a node's HTTP port: its limits, its checks on every request, and the login
// that makes a [broker.Visitor] of a caller. The console and the metrics are handlers behind it.
//
// It holds no access rules. A handler asks [Visitor] who is calling, and reads the cluster
// as that principal.
//
// Read routes.go first, then caller.go. docs/http.md is the manual.
package web
