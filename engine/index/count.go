package index

// Count is the number of entries that a file of that size has room for.
func Count(size int64) int { return int(max(0, size/entrySize-1)) }
