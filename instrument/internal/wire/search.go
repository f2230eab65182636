package wire

import "encoding/binary"

// mayMention reports whether p, which is at least nine bytes long, holds the "ke"
// of token or the "rr" of error. It tests eight places at a time. bytes.Contains is
// slower here, because the first letters are common in every event.
func mayMention(p []byte) bool {
	found := pairs(p[len(p)-9:])
	for ; len(p) >= 9; p = p[8:] {
		found |= pairs(p)
	}
	return found&(0x80*ones) != 0
}

const ones = 0x0101010101010101

// pairs sets the high bit of some byte if either pair begins in p's first eight.
func pairs(p []byte) uint64 {
	a, b := binary.LittleEndian.Uint64(p), binary.LittleEndian.Uint64(p[1:])
	ke, rr := (a^'k'*ones)|(b^'e'*ones), (a^'r'*ones)|(b^'r'*ones) // a zero byte is a match
	return (ke-ones)&^ke | (rr-ones)&^rr
}
