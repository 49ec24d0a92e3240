package termtext

// escapeSequence applies ESC final.
func (c *Cleaner) escapeSequence(final byte) {
	switch final {
	case '7':
		c.screen().saveCursor()
	case '8':
		c.screen().restoreCursor()
	case 'D':
		c.screen().index()
	case 'E':
		c.screen().newline()
	case 'M':
		c.screen().reverseIndex()
	case 'c':
		c.leaveAltScreen()
		c.clear()
	}
}

// designateCharset switches line drawing on or off. Only the alternate screen
// applies it, so that binary output cannot garble the text that follows it.
func (c *Cleaner) designateCharset(slot, charset byte) {
	isSlot := slot == '(' || slot == ')'
	if c.alt != nil && isSlot {
		c.alt.drawsLines[slot-'('] = charset == '0'
	}
}

// controlSequence applies CSI seq final.
func (c *Cleaner) controlSequence(seq *sequence, final byte) {
	setsMode := final == 'h' || final == 'l'
	if seq.marker == '?' && setsMode {
		for _, mode := range seq.params[:seq.last+1] {
			c.setMode(mode, final == 'h')
		}
	}
	if seq.marker != 0 {
		return
	}
	switch final {
	case 'J':
		c.eraseDisplay(seq.params[0])
	case 'K':
		// Coloured output erases to the end of the line all the time.
		if seq.params[0] != 0 || !c.appending() {
			c.screen().eraseLine(seq.params[0])
		}
	case 'A', 'B', 'C', 'D', 'E', 'F', 'G', 'H', 'Z', '`', 'd', 'f', 'r', 's', 'u':
		c.screen().move(seq, final)
	case '@', 'L', 'M', 'P', 'S', 'T', 'X', 'b':
		c.screen().edit(seq.param(0, 1), final)
	}
}

func (c *Cleaner) setMode(mode int, on bool) {
	switch mode {
	case 7:
		if c.alt != nil {
			c.alt.clips = !on
		}
	case 47, 1047, 1049:
		if !on {
			c.leaveAltScreen()
		} else if c.alt == nil {
			c.alt = newScreen(c.width, c.height, nil)
		}
	}
}

// The parts that erasing a line or the display can name.
const (
	fromCursor = iota
	toCursor
	whole
)

func (c *Cleaner) eraseDisplay(part int) {
	switch {
	case part == fromCursor && c.appending():
	case part == whole, part == fromCursor && c.screen().homed:
		c.clear()
	case part == fromCursor:
		c.screen().eraseBelow()
	case part == toCursor:
		c.screen().eraseAbove()
	}
}

func (s *screen) move(seq *sequence, final byte) {
	n := seq.param(0, 1)
	switch final {
	case 'A':
		s.moveTo(s.x, s.y-n)
	case 'B':
		s.moveTo(s.x, s.y+n)
	case 'C':
		s.moveTo(s.x+n, s.y)
	case 'D':
		s.moveTo(s.x-n, s.y)
	case 'E':
		s.moveTo(0, s.y+n)
	case 'F':
		s.moveTo(0, s.y-n)
	case 'G', '`':
		s.moveTo(n-1, s.y)
	case 'H', 'f':
		s.moveTo(seq.param(1, 1)-1, n-1)
		s.homed = s.x == 0 && s.y == 0
	case 'Z':
		s.moveTo(((s.x+tabStop-1)/tabStop-n)*tabStop, s.y)
	case 'd':
		s.moveTo(s.x, n-1)
	case 'r':
		if bottom := min(seq.param(1, s.height), s.height); n < bottom {
			s.top, s.bottom = n-1, bottom-1
			s.moveTo(0, 0)
		}
	case 's':
		s.saveCursor()
	case 'u':
		s.restoreCursor()
	}
}

func (s *screen) edit(n int, final byte) {
	s.noteEdit()
	inRegion := s.top <= s.y && s.y <= s.bottom
	switch {
	case final == '@':
		s.row().insert(s.x, n, s.width)
	case final == 'P':
		s.row().remove(s.x, n)
	case final == 'X':
		s.row().erase(s.x, s.x+n)
	case final == 'L' && inRegion:
		s.scrollDown(s.y, n)
	case final == 'M' && inRegion:
		s.scrollUp(s.y, n, nil)
	case final == 'S':
		s.scrollUp(s.top, n, s.history)
	case final == 'T':
		s.scrollDown(s.top, n)
	case final == 'b':
		s.repeat(n)
	}
}
