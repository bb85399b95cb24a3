// Package clientconfig reads the client.properties of a Kafka client, in Java's or librdkafka's keys.
//
// It keeps no state and looks at no flag or variable, so one process can read a file for each of several
// clusters. A security setting that it cannot honour is an error. No error holds a secret.
package clientconfig
