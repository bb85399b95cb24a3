package format

import (
	"encoding/binary"
	"hash/crc32"
	"io"
)

// Sealed reports whether a file ends as Seal would end it, without holding it in memory.
func Sealed(file io.ReaderAt, size int64) bool {
	sum, seal := crc32.New(castagnoli), make([]byte, 4)
	if _, err := file.ReadAt(seal, max(0, size-4)); err != nil {
		return false
	}
	_, err := io.Copy(sum, io.NewSectionReader(file, 0, size-4))
	return err == nil && sum.Sum32() == binary.BigEndian.Uint32(seal)
}
