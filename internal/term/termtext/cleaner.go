// Package termtext turns a terminal's raw byte stream into text as a person
// would read it.
//
// Plain output passes byte for byte, with CRLF as LF and long lines unwrapped.
// Carriage returns, erasures and cursor moves are applied, so a progress bar
// ends as its last state, and all other escape sequences vanish. The result is
// valid UTF-8 with no control character but tab and LF.
//
// The size matters: as on the terminal, a carriage return in a line that has
// wrapped goes back only to the start of its last row. The stream is taken to
// start in the top left corner.
package termtext

import (
	"bytes"
	"io"
	"unicode/utf8"
)

const (
	// batch is how much input is cleaned between writes.
	batch = 64 << 10
	// maxSide is tmux's limit on the width and height of a window.
	maxSide = 10000
)

// Cleaner cleans one stream. It is not safe for concurrent use.
//
// Nearly all output only appends, so a Cleaner keeps no screen until the
// cursor moves: it collects text, lays the end of it out on a screen when it
// has to, and drops that screen once a screenful has scrolled by untouched.
type Cleaner struct {
	w             io.Writer
	err           error
	width, height int
	parser        parser

	// text is clean, and not yet written. While there is no main screen it
	// starts at the start of a row and ends at the cursor; while there is one,
	// it holds what has scrolled off.
	text []byte
	// measured is how much of text was kept when its rows were last counted.
	measured int
	// pendingCR is set after a carriage return that may be the first half of CRLF.
	pendingCR bool

	main, alt *screen
	losses    Losses
}

// Losses says what a stream held that its text cannot show.
type Losses struct {
	// Binary means a NUL, which is dropped, or invalid UTF-8, which becomes U+FFFD.
	Binary bool
	// AltScreen means that a full-screen program drew something and has since left it.
	AltScreen bool
}

// Losses reports on all that has been written.
func (c *Cleaner) Losses() Losses {
	return Losses{c.losses.Binary || c.parser.partialLen > 0, c.losses.AltScreen}
}

func (c *Cleaner) leaveAltScreen() {
	if c.alt != nil && len(c.alt.picture()) > 0 {
		c.losses.AltScreen = true
	}
	c.alt = nil
}

// NewCleaner returns a Cleaner that writes to w, for a terminal of the given
// size. A side that is not positive is taken from 80 by 24.
func NewCleaner(w io.Writer, width, height int) *Cleaner {
	if width <= 0 {
		width = 80
	}
	if height <= 0 {
		height = 24
	}
	return &Cleaner{w: w, width: min(width, maxSide), height: min(height, maxSide)}
}

// Write takes raw bytes, cut anywhere, and writes the text that the cursor can
// no longer reach. After a failed write, every call returns that error.
func (c *Cleaner) Write(p []byte) (int, error) {
	done := 0
	for done < len(p) && c.err == nil {
		n := min(batch, len(p)-done)
		c.parse(p[done : done+n])
		c.emit(c.settled())
		done += n
	}
	return done, c.err
}

// Pending appends the text that is still open to change, followed by the
// alternate screen if that is up. What was written and Pending together are
// always the whole text.
func (c *Cleaner) Pending(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, c.text...)
	if c.main != nil {
		dst = c.main.appendRows(dst, c.main.used())
	}
	if c.alt != nil {
		if picture := c.alt.picture(); len(picture) > 0 {
			if len(dst) > start && dst[len(dst)-1] != '\n' {
				dst = append(dst, '\n')
			}
			dst = append(dst, picture...)
		}
		return dst
	}
	for range c.parser.partialLen {
		dst = utf8.AppendRune(dst, utf8.RuneError)
	}
	return dst
}

// Flush writes the pending text, and starts afresh as a new Cleaner would.
func (c *Cleaner) Flush() error {
	if c.main != nil || c.alt != nil || c.parser.partialLen > 0 {
		c.text = c.Pending(nil)
	}
	c.emit(len(c.text))
	*c = Cleaner{w: c.w, err: c.err, width: c.width, height: c.height, text: c.text, losses: c.losses}
	return c.err
}

// AltScreen reports whether a full-screen program has the alternate screen up.
func (c *Cleaner) AltScreen() bool { return c.alt != nil }

// emit writes the first n bytes of text.
func (c *Cleaner) emit(n int) {
	if n == 0 {
		return
	}
	if c.err == nil {
		_, c.err = c.w.Write(c.text[:n])
	}
	c.text = c.text[:copy(c.text, c.text[n:])]
}

// settled returns how much of text the cursor cannot reach.
func (c *Cleaner) settled() int {
	if c.main != nil {
		return len(c.text)
	}
	// Counting lines is cheap, but keeps too much when they wrap. Count rows only
	// when it keeps a lot.
	cut := len(c.text)
	for range c.height {
		cut = lastNewline(c.text[:cut])
		if cut < 0 {
			break
		}
	}
	cut++
	if len(c.text)-cut > max(batch/4, 2*c.measured) {
		cut += lastRows(c.text[cut:], c.width, c.height)
		c.measured = len(c.text) - cut
	}
	return cut
}

// lastNewline is bytes.LastIndexByte, but quick on very long lines too: only
// the forward search is vectorised.
func lastNewline(text []byte) int {
	for end := len(text); end > 0; end -= 256 {
		start := max(0, end-256)
		if bytes.IndexByte(text[start:end], '\n') >= 0 {
			return start + bytes.LastIndexByte(text[start:end], '\n')
		}
	}
	return -1
}

// appending reports whether the cursor is simply at the end of text.
func (c *Cleaner) appending() bool { return c.main == nil && c.alt == nil && !c.pendingCR }

// screen returns the screen that the cursor is on, laying it out if need be.
func (c *Cleaner) screen() *screen {
	if c.alt != nil {
		return c.alt
	}
	if c.main == nil {
		c.emit(c.settled())
		tail := string(c.text)
		c.text, c.measured = c.text[:0], 0
		c.main = newScreen(c.width, c.height, &c.text)
		for _, r := range tail {
			switch r {
			case '\n':
				c.main.newline()
			case '\t':
				c.main.tab()
			default:
				c.main.print(r)
			}
		}
		if c.pendingCR {
			c.main.x, c.pendingCR = 0, false
		}
	}
	return c.main
}

func (c *Cleaner) print(r rune) {
	switch {
	case r >= 0x7f && r < 0xa0: // DEL and the C1 controls
	case c.appending():
		c.text = utf8.AppendRune(c.text, r)
	default:
		c.screen().print(r)
	}
}

func (c *Cleaner) control(b byte) {
	switch b {
	case '\n', '\v', '\f':
		c.lineFeed()
	case '\r':
		if c.main == nil && c.alt == nil {
			c.pendingCR = true
		} else {
			c.screen().x = 0
		}
	case '\t':
		if c.appending() {
			c.text = append(c.text, '\t')
		} else {
			c.screen().tab()
		}
	case 0:
		c.losses.Binary = true
	case '\b':
		c.screen().backspace()
	case shiftOut, shiftIn:
		if c.alt != nil {
			c.alt.charset = int(shiftIn - b)
		}
	}
}

// lineFeed starts a new line even with no carriage return, except on the
// alternate screen, where programs use it to move straight down.
func (c *Cleaner) lineFeed() {
	switch {
	case c.alt != nil:
		c.alt.index()
	case c.main == nil:
		c.text, c.pendingCR = append(c.text, '\n'), false
	default:
		c.main.newline()
		if c.main.idle() {
			c.text = c.main.appendRows(c.text, len(c.main.rows))
			c.main = nil
		}
	}
}

// clear blanks the screen. What was on the main one is kept, as in scrollback.
func (c *Cleaner) clear() {
	s := c.screen()
	if s == c.alt {
		s.rows = nil
		return
	}
	n := len(s.rows)
	c.text = s.appendRows(c.text, n)
	if n > 0 && len(s.rows[n-1].cells) > 0 {
		c.text = append(c.text, '\n')
	}
	c.emit(len(c.text))
	c.main = nil
}
