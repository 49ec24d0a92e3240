package buffers

import (
	"bytes"
	"encoding/binary"
)

const (
	// sampleSize is how much text is counted to find a needle's rarest byte.
	sampleSize = 2048
	// minStride is the fewest bytes per false positive at which that is still faster.
	minStride = 32
)

// index is bytes.Index for long texts. That scans for the needle's first byte,
// however common it is; this scans for the one that the text has least of.
func index(text, needle []byte) int {
	// A match near the start is found faster without counting.
	near := min(len(text), 2*sampleSize+len(needle))
	i := bytes.Index(text[:near], needle)
	if i >= 0 || near == len(text) {
		return i
	}
	var counts [256]int32
	for _, b := range text[:sampleSize] {
		counts[b]++
	}
	rare := 0
	for i, b := range needle {
		if counts[b] < counts[needle[rare]] {
			rare = i
		}
	}
	at, stride := 0, max(minStride, len(needle)/8)
	for misses := 0; at > (misses-16)*stride; misses++ {
		i := bytes.IndexByte(text[at+rare:], needle[rare])
		if i < 0 {
			return -1
		}
		at += i
		if bytes.HasPrefix(text[at:], needle) {
			return at
		}
		at++
	}
	if i := bytes.Index(text[at:], needle); i >= 0 {
		return at + i
	}
	return -1
}

// lower puts the ASCII letters of text in lower case, in place, which leaves
// every offset as it was. It returns text.
func lower(text []byte) []byte {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	rest := text
	for ; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		low := word &^ tops
		// The top bit of each byte that is at least 'A', at most 'Z', and ASCII.
		upper := (low + (0x80-'A')*ones) &^ (low + (0x7f-'Z')*ones) &^ word & tops
		binary.LittleEndian.PutUint64(rest, word|upper>>2)
	}
	for i, b := range rest {
		if 'A' <= b && b <= 'Z' {
			rest[i] = b + 'a' - 'A'
		}
	}
	return text
}
