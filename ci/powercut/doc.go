// Package powercut runs the binary on a real ext4 or XFS filesystem of its own,
// and cuts that filesystem's power. "make powercut" runs it, as root;
// read powercut_test.go first.
package powercut
