// Package netio is the event loop through which all IO, time, randomness and
// background work reach the broker. It knows nothing of Kafka.
//
// A [Loop] runs callbacks on one thread, so the state they share needs no lock.
// Its users own the memory for everything they ask of it: an [Op] for IO, a
// [Timer], a [Task] to run on another loop, a [Job] for work that blocks. They
// embed these values and reuse them, so a steady loop allocates nothing.
//
// A [System] makes loops. There are three, held to one contract test: uring
// (io_uring), portable (the standard library) and simio (seeded, with faults).
//
// Unless its comment says otherwise, a method of Loop may be called only on that
// loop. Read loop.go first, then op.go.
package netio
