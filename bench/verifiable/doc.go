// Package verifiable runs Apache Kafka's own Java producer, through its VerifiableProducer
// tool, and keeps what it says was acknowledged and when. The suite times failovers with it.
package verifiable
