package load

import "github.com/twmb/franz-go/pkg/kgo"

// Compression is the producers' codec: none, gzip, snappy, lz4 or zstd.
type Compression string

func (c Compression) codec() kgo.CompressionCodec {
	switch c {
	case "gzip":
		return kgo.GzipCompression()
	case "snappy":
		return kgo.SnappyCompression()
	case "lz4":
		return kgo.Lz4Compression()
	case "zstd":
		return kgo.ZstdCompression()
	}
	return kgo.NoCompression()
}
