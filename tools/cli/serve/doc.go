// Package serve is the "millrace serve" command. It gathers the node's options,
// picks the IO backend, and runs the broker and its HTTP port until told to stop.
//
// Options pass through three forms: values as typed, from flags, variables and a
// file (options.go, file.go); a checked plan with the machine's defaults filled
// in (plan.go, address.go, peers.go, tls.go); and the running node (serve.go).
package serve
