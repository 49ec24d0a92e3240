package termtext

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

const (
	tabStop = 8
	// maxCell bounds the bytes of a character with its combining marks. A mark
	// beyond it takes a cell of its own, so that a row's size is bounded too.
	maxCell = 64
)

// unprintable sets the top bit of the first byte of word that is not printable
// ASCII. The bits of later bytes mean nothing.
func unprintable(word uint64) uint64 {
	const ones = 0x0101010101010101
	return (word | (word - ' '*ones) | (word + ones)) & (0x80 * ones)
}

// appendPlain appends the start of p that needs no interpreting, eight bytes
// at a time, and returns how much of p that was. It may stop short.
func appendPlain(text, p []byte) ([]byte, int) {
	i, n := 0, len(text)
	text = slices.Grow(text, len(p))[:n+len(p)]
	for i+8 < len(p) {
		word := binary.LittleEndian.Uint64(p[i:])
		binary.LittleEndian.PutUint64(text[n:], word)
		stop := unprintable(word)
		if stop == 0 {
			i, n = i+8, n+8
			continue
		}
		run := bits.TrailingZeros64(stop) / 8
		i, n = i+run, n+run
		switch b := p[i]; {
		case b == '\r' && p[i+1] == '\n':
			text[n] = '\n'
			i, n = i+2, n+1
		case b == '\n' || b == '\t':
			i, n = i+1, n+1
		default:
			size := printableRunes(p[i:])
			if size == 0 {
				return text[:n], i
			}
			i, n = i+size, n+copy(text[n:], p[i:i+size])
		}
	}
	return text[:n], i
}

// printableRunes measures the run of whole, printable characters beyond ASCII
// at the start of p.
func printableRunes(p []byte) int {
	n := 0
	for n < len(p) && p[n] >= utf8.RuneSelf {
		r, size := utf8.DecodeRune(p[n:])
		if size == 1 || r < 0xa0 {
			break
		}
		n += size
	}
	return n
}

// lastRows returns the offset in clean text at which its last height rows
// start. It must wrap exactly as a screen does.
func lastRows(text []byte, width, height int) int {
	starts := make([]int, height) // a ring
	row, x, cellSize := 0, 0, 0
	for i := 0; i < len(text); {
		if x+8 <= width && i+8 <= len(text) && unprintable(binary.LittleEndian.Uint64(text[i:])) == 0 {
			i, x, cellSize = i+8, x+8, 1
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if r == '\n' {
			i, x, row = i+1, 0, row+1
			starts[row%height] = i
			continue
		}
		w := runeWidth(r, width)
		if w == 0 && x > 0 && cellSize+size <= maxCell {
			i, cellSize = i+size, cellSize+size
			continue
		}
		w = max(w, 1)
		if x+w > width {
			x, row = 0, row+1
			starts[row%height] = i
		}
		if r == '\t' {
			w = tabWidth(x, width)
		}
		i, x, cellSize = i+size, x+w, size
	}
	return starts[(row+1)%height]
}

func runeWidth(r rune, screenWidth int) int {
	if r < utf8.RuneSelf {
		return 1
	}
	return min(displaywidth.Rune(r), screenWidth)
}

func tabWidth(x, screenWidth int) int { return min(tabStop-x%tabStop, screenWidth-x) }
