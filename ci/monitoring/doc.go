// Package monitoring tests the files of deploy/monitoring as they are shipped, with a real
// Prometheus that scrapes three secured nodes on loopback. "make monitoring" runs it.
package monitoring
