// Package console serves the read-only web console: the files in static, and the JSON under /api/
// that they show.
//
// It learns about the cluster as any Kafka client does, with a client that acts as the visitor, so
// the broker's access rules decide what each one sees. It asks only while a page is open, asks each
// node by itself and not for long, and shares the answers among one user's pages.
//
// Read console.go first, then viewer.go. scan.go is the record browser.
package console
