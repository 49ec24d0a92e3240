package termtext

import (
	"bytes"
	"unicode/utf8"
)

// screen is the part of a terminal that the cursor can reach.
type screen struct {
	width, height int
	// rows ends at the lowest row that text or a newline has reached.
	rows []row
	// x equals width when the next character will wrap.
	x, y           int
	savedX, savedY int
	// top and bottom are the first and last rows that scroll.
	top, bottom int
	// history takes the rows that scroll off. The alternate screen has none.
	history *[]byte
	// plainLines counts the newlines since the last move or edit.
	plainLines int
	// homed is set right after a jump to the top left corner. Erasing downwards
	// from there is how `clear` works, whereas a progress display moves up line by line.
	homed bool

	clips      bool    // automatic wrapping is off
	drawsLines [2]bool // for each character set
	charset    int
}

// lineDrawing is what the letters from '`' on stand for in the DEC graphics set.
var lineDrawing = []rune("◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·")

func newScreen(width, height int, history *[]byte) *screen {
	return &screen{width: width, height: height, bottom: height - 1, history: history}
}

// row returns the cursor's row.
func (s *screen) row() *row {
	s.growTo(s.y)
	return &s.rows[s.y]
}

func (s *screen) growTo(y int) {
	for len(s.rows) <= y {
		s.rows = append(s.rows, row{})
	}
}

func (s *screen) noteEdit() { s.plainLines, s.homed = 0, false }

// idle reports, after a newline, that a screenful has scrolled by with no move
// or edit, so that plain text can replace the screen again.
func (s *screen) idle() bool {
	return s.plainLines > s.height && s.top == 0 && s.bottom == s.height-1 && s.y == s.bottom
}

func (s *screen) print(r rune) {
	s.homed = false
	if s.drawsLines[s.charset] && r >= '`' && r <= '~' {
		r = lineDrawing[r-'`']
	}
	w := runeWidth(r, s.width)
	if w == 0 && s.row().combine(s.x, r) {
		return
	}
	w = max(w, 1)
	s.makeRoom(w)
	s.row().put(s.x, w, cellOf(r))
	s.x += w
}

func (s *screen) makeRoom(w int) {
	switch {
	case s.x+w <= s.width:
	case s.clips:
		s.x = s.width - w
	default:
		s.row().wrapped = true
		s.x = 0
		s.index()
	}
}

// repeat prints the character before the cursor n more times.
func (s *screen) repeat(n int) {
	if cells := s.row().cells; s.x > 0 && s.x <= len(cells) {
		if r, _ := utf8.DecodeRuneInString(string(cells[s.x-1])); r >= ' ' && cells[s.x-1] != blank {
			for range min(n, s.width-s.x) {
				s.print(r)
			}
		}
	}
}

// tab stays a tab where it extends a row, and elsewhere only moves the cursor.
func (s *screen) tab() {
	s.homed = false
	s.makeRoom(1)
	w := tabWidth(s.x, s.width)
	if r := s.row(); s.history != nil && s.x >= len(r.cells) {
		r.put(s.x, w, "\t")
	}
	s.x += w
}

func (s *screen) backspace() {
	if s.x == 0 && s.y > 0 && s.y <= len(s.rows) && s.rows[s.y-1].wrapped {
		s.moveTo(s.width-1, s.y-1)
		return
	}
	s.moveTo(s.x-1, s.y)
}

func (s *screen) newline() {
	s.x = 0
	s.index()
	s.plainLines++
}

// index moves down a row, and scrolls at the bottom.
func (s *screen) index() {
	s.homed = false
	if s.y == s.bottom {
		s.scrollUp(s.top, 1, s.history)
	} else if s.y < s.height-1 {
		s.y++
	}
	s.growTo(s.y)
}

func (s *screen) reverseIndex() {
	if s.y == s.top {
		s.noteEdit()
		s.scrollDown(s.top, 1)
		return
	}
	s.moveTo(s.x, s.y-1)
}

func (s *screen) moveTo(x, y int) {
	s.noteEdit()
	s.x, s.y = max(0, min(x, s.width-1)), max(0, min(y, s.height-1))
}

func (s *screen) saveCursor() {
	s.noteEdit()
	s.savedX, s.savedY = s.x, s.y
}

func (s *screen) restoreCursor() {
	s.noteEdit()
	s.x, s.y = s.savedX, s.savedY
}

// scrollUp drops n rows at from, into history if there is one, and pulls up
// the rest of the scrolling region.
func (s *screen) scrollUp(from, n int, history *[]byte) {
	s.growTo(s.bottom)
	region := s.rows[from : s.bottom+1]
	for range min(n, len(region)) {
		gone := region[0]
		if history != nil {
			*history = gone.appendLine(*history)
		}
		copy(region, region[1:])
		region[len(region)-1] = row{cells: gone.cells[:0]}
	}
}

// scrollDown opens n blank rows at from.
func (s *screen) scrollDown(from, n int) {
	if from >= len(s.rows) {
		return
	}
	s.growTo(min(s.bottom, len(s.rows)-1+n))
	region := s.rows[from:min(len(s.rows), s.bottom+1)]
	n = min(n, len(region))
	copy(region[n:], region)
	clear(region[:n])
}

func (s *screen) eraseLine(part int) {
	s.noteEdit()
	if s.y >= len(s.rows) {
		return
	}
	switch r := s.row(); {
	case part == fromCursor && s.x < s.width:
		r.erase(s.x, s.width)
		r.wrapped = false
	case part == toCursor:
		r.erase(0, s.x+1)
	case part == whole:
		*r = row{cells: r.cells[:0]}
	}
}

func (s *screen) eraseBelow() {
	s.eraseLine(fromCursor)
	s.rows = s.rows[:min(len(s.rows), s.y+1)]
}

func (s *screen) eraseAbove() {
	s.eraseLine(toCursor)
	clear(s.rows[:min(len(s.rows), s.y)])
}

// used counts the rows, less the blank ones that are left over below the
// cursor. One of those stays, for the newline that ends the last line.
func (s *screen) used() int {
	n := len(s.rows)
	for n > s.y+1 && len(s.rows[n-1].cells) == 0 && len(s.rows[n-2].cells) == 0 {
		n--
	}
	return n
}

// appendRows appends the first n rows, with no newline after the last.
func (s *screen) appendRows(dst []byte, n int) []byte {
	if n == 0 {
		return dst
	}
	for i := range n - 1 {
		dst = s.rows[i].appendLine(dst)
	}
	return s.rows[n-1].appendText(dst)
}

// picture returns the rows as a full-screen program laid them out, without
// the spaces that it pads them with.
func (s *screen) picture() []byte {
	var text []byte
	for i := range s.rows {
		text = append(bytes.TrimRight(s.rows[i].appendText(text), " "), '\n')
	}
	return bytes.Trim(text, "\n")
}
