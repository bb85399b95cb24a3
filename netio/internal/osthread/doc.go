// Package osthread gives a loop a thread of its own.
package osthread
