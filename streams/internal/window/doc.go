// Package window keeps the state of windowed steps, as bytes in a [state.Store], and decides what is late.
//
// [Fixed] holds tumbling and hopping windows, [Sessions] session windows, and [Join] both sides of a
// windowed join. Their rules are those of Kafka Streams, to the millisecond. Times are Unix milliseconds,
// anywhere from zero to the largest int64; lengths of time are no more than a time.Duration holds.
//
// A step reads what a record needs, computes, and writes only once nothing can fail. It then calls Sweep
// until Due is false, before its next record. Each Sweep does a bounded part of the work that time has
// made due, and a commit may come between two of them.
//
// Stream time is cached: call Flush before each commit, and open the state again after an abort.
//
// Without transactions, a crash may leave only the first of a commit's changes, and its records then come
// again. Provided that deletions were written last, this repeats records and results but loses none.
// A session may then be repeated as it was before that commit.
//
// The first byte of a row's key names its table. Times in keys are 8 bytes, big-endian, so that they
// sort. A record's key comes last, or after its length as a uvarint, so that none is a prefix of another.
package window
