// Package peer runs a broker, or a cluster, as child processes on loopback: Millrace or Apache
// Kafka, behind one interface, so that the suite cannot treat them differently.
package peer
