// Package bench is the "millrace bench" command: its flags, its progress lines
// and its report. The load generator itself is package load.
package bench
