// Package password gets passwords from files, from variables, from a terminal and by chance.
// No error of this package holds any part of one.
package password
