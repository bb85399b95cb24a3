// Package delay is a TCP proxy on loopback that makes a network longer, and no
// narrower: every byte comes out a fixed time after it went in.
package delay
