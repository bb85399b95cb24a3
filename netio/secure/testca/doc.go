// Package testca makes certificates for tests and benchmarks, so that none is kept in
// the repository. Its functions panic, since nothing but a lack of randomness fails them.
package testca
