// Package rate reads and writes the rates of quotas as people spell them.
package rate
