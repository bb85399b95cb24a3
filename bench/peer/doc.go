// Package peer runs a broker as a child process on loopback: Millrace or Apache
// Kafka, behind one interface, so that the suite cannot treat them differently.
package peer
