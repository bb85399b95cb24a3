// Package outside follows the manual of the streams package as a new user would. It runs the
// commands in docs/streams.md and in the inventory example's README, as they are written there.
package outside
