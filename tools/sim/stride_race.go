//go:build race

package sim

// Stride thins out sweeps and seeds. The race detector makes a run ten times
// slower, and has little to find on one thread.
const Stride = 9
