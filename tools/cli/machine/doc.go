// Package machine finds what this process may use: its processors, its memory
// and its descriptors. It honours the affinity mask and both versions of cgroups.
package machine
