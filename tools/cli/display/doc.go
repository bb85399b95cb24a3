// Package display writes values for people to read: sizes, times, settings, and
// text from users, which must not be able to drive a terminal.
package display
