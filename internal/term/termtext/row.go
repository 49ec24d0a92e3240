package termtext

import (
	"slices"
	"unicode/utf8"
)

// cell is one column of a row: a character with its combining marks.
type cell string

const (
	blank cell = ""
	// covered lies under the wide character or tab to its left.
	covered cell = "\x00"

	printableASCII = ` !"#$%&'()*+,-./0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\]^_` + "`abcdefghijklmnopqrstuvwxyz{|}~"
)

// cellOf makes a printable character a cell, with no allocation for ASCII.
func cellOf(r rune) cell {
	if r < utf8.RuneSelf {
		return cell(printableASCII[r-' ' : r-' '+1])
	}
	return cell(r)
}

// row is one row of a screen. It ends at its last cell that is not blank.
type row struct {
	cells []cell
	// wrapped is set when the line goes on in the next row.
	wrapped bool
}

// put writes a character that is w cells wide at x.
func (r *row) put(x, w int, c cell) {
	r.split(x)
	r.split(x + w)
	for len(r.cells) < x+w {
		r.cells = append(r.cells, blank)
	}
	r.cells[x] = c
	for i := 1; i < w; i++ {
		r.cells[x+i] = covered
	}
}

// combine adds a mark to the character before x, if there is one with room.
func (r *row) combine(x int, mark rune) bool {
	if x == 0 || x > len(r.cells) {
		return false
	}
	c := &r.cells[r.start(x-1)]
	if *c == blank || len(*c)+utf8.RuneLen(mark) > maxCell {
		return false
	}
	*c += cell(mark)
	return true
}

// start returns the first cell of the character at x.
func (r *row) start(x int) int {
	for r.cells[x] == covered {
		x--
	}
	return x
}

// split blanks a character that straddles the boundary before x.
func (r *row) split(x int) {
	if x >= len(r.cells) || r.cells[x] != covered {
		return
	}
	start := r.start(x)
	for x < len(r.cells) && r.cells[x] == covered {
		x++
	}
	clear(r.cells[start:x])
}

func (r *row) erase(from, to int) {
	to = min(to, len(r.cells))
	if from < to {
		r.split(from)
		r.split(to)
		clear(r.cells[from:to])
		r.trim()
	}
}

func (r *row) remove(x, n int) {
	if end := min(x+n, len(r.cells)); x < end {
		r.split(x)
		r.split(end)
		r.cells = slices.Delete(r.cells, x, end)
		r.trim()
	}
}

func (r *row) insert(x, n, width int) {
	if x < len(r.cells) {
		r.split(x)
		r.cells = slices.Insert(r.cells, x, make([]cell, min(n, width-x))...)
		r.erase(width, len(r.cells))
	}
}

func (r *row) trim() {
	for n := len(r.cells); n > 0 && r.cells[n-1] == blank; n-- {
		r.cells = r.cells[:n-1]
	}
}

func (r *row) appendText(dst []byte) []byte {
	for _, c := range r.cells {
		switch {
		case len(c) > 1:
			dst = append(dst, c...)
		case c == blank:
			dst = append(dst, ' ')
		case c != covered:
			dst = append(dst, c[0])
		}
	}
	return dst
}

// appendLine appends the row, and a newline if its line ends there.
func (r *row) appendLine(dst []byte) []byte {
	dst = r.appendText(dst)
	if r.wrapped {
		return dst
	}
	return append(dst, '\n')
}
