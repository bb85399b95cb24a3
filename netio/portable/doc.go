// Package portable is the [netio.System] for hosts that forbid io_uring. It is
// built on the standard library's network poller and on blocking file calls.
//
// Each attempt at an operation is a goroutine, which posts its outcome to the
// loop. Reads, writes and syncs are each let onto the disk a few at a time, so
// none can starve another. Read driver.go first.
package portable
