// Package osfs is [netio.FS] on Linux system calls, for the backends that use
// real disks. Every call blocks, is retried when a signal interrupts it, and
// fails with an [io/fs.PathError] around a [syscall.Errno].
package osfs
