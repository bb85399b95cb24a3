//go:build !race

package sim

// Stride is the distance between the steps that a sweep tries: it tries them all.
const Stride = 1
