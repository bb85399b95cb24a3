// Package console drives the web console with Chromium, against the real binary. With
// -screenshots DIR it also photographs every page, of an empty cluster and of a busy one.
package console
