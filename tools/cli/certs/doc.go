// Package certs reads certificates, keys and authorities from PEM files: once for a client,
// and for a node again when they change.
//
// A [Source] always has a usable value, which any goroutine may take. Its files are
// compared by content, so it does not matter how they are replaced. Errors and log lines
// name files and subjects, and never hold a byte of a key.
package certs
