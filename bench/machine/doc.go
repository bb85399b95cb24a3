// Package machine is the benchmark suite's hold on Linux: what the hardware can do,
// what a process and a disk have done, and the memory cgroups and loop-mounted
// filesystems that brokers run in. It changes only what it created.
package machine
