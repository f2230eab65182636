package ingest

import (
	"bytes"
	"encoding/binary"
)

// This file tells formats by their first bytes.

const (
	gzipMagic = "\x1f\x8b"
	zstdMagic = "\x28\xb5\x2f\xfd"
	zipMagic  = "PK\x03\x04"
)

func isTar(head []byte) bool {
	const magicAt = 257
	return len(head) > magicAt && bytes.HasPrefix(head[magicAt:], []byte("ustar")) && bytes.IndexByte(head[:magicAt], 0) >= 0
}

// isBzip2 looks past the level of compression, at the magic of the first block.
func isBzip2(head []byte) bool {
	return len(head) > 10 && string(head[:3]) == "BZh" && string(head[4:10]) == "1AY&SY"
}

// isZstd also knows a file that begins with a skippable frame, of which there are 16 kinds.
func isZstd(head []byte) bool {
	const skippableMagic = 0x184d2a50
	return bytes.HasPrefix(head, []byte(zstdMagic)) || len(head) > 8 && binary.LittleEndian.Uint32(head)&^0xf == skippableMagic
}

var otherFormats = []struct{ magic, what string }{
	{"\xd0\xcf\x11\xe0", "it is a spreadsheet or a document; if it is a call log, save the sheet as CSV"},
	{"7z\xbc\xaf", "it is a 7z archive; unpack it, and name the folder"},
	{"\xfd7zXZ", "it is compressed with xz; decompress it, or use gzip or zstd"},
	{"PARE\x15", "it is an encrypted Parquet file; decrypt it"},
	{"ARROW1", "it is an Arrow file; save it as Parquet"},
	{"SQLite format", "it is an SQLite database; export the table as CSV"},
}

// isLengthPrefixed looks for a length of four bytes, and then protobuf, JSON or zstd.
func isLengthPrefixed(head []byte) bool {
	return len(head) > 4 && head[0] < '\t' && (head[4] == '\n' || head[4] == '{' || bytes.HasPrefix(head[4:], []byte(zstdMagic)))
}
