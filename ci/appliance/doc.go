// Package appliance runs the binary on real filesystems of its own, and fills them, fails
// them and flips their bits. "make disks" runs it, as root.
package appliance
