// Package trace watches the binary from the kernel's side, to show that the ring
// does network and disk and that sendfile serves large fetches. "make trace" runs
// it, as root, and prints the counts.
package trace
