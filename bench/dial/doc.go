// Package dial connects the load generators to a broker, in plaintext or with TLS and a
// login, whether they use franz-go or write their own requests.
package dial
