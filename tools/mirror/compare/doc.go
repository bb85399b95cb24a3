// Package compare reads one partition on two clusters and says where they differ.
//
// [Check] reads everything, and allows for each side's own retention and compaction.
// [Fork] reads little, and finds where two logs that began alike went separate ways.
// Neither changes anything, and both see a partition only as a [Log].
package compare
