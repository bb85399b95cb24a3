// Package metrics serves a node's figures at /metrics, for Prometheus.
//
// Nothing here runs between scrapes, and no client can make the number of series grow past
// a bound. Series that name a topic or a group go only to a scraper that may describe it.
// Read handler.go first; catalogue.go lists the metrics, and docs/metrics.md is made from it.
package metrics
