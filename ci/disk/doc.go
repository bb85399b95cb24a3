// Package disk gives a test a real filesystem in an image file, and faults to put on it.
// A fault is aimed only through a descriptor that was shown to lie in that image. It needs root.
package disk
