package termtext

import "unicode/utf8"

const (
	bell       = 0x07
	shiftOut   = 0x0e
	shiftIn    = 0x0f
	cancel     = 0x18
	substitute = 0x1a
	escape     = 0x1b

	// maxString and maxSequence bound what an unterminated sequence swallows.
	// A string has room for a clipboard or an image.
	maxString   = 1 << 20
	maxSequence = 256
	maxParam    = 1 << 16
)

type state uint8

const (
	inText state = iota
	inEscape
	inCSI
	inString    // OSC, APC, PM, SOS and tmux's title
	inDCS       // a string that may hold other sequences
	inDCSEscape // after ESC in one
)

// parser is the state between two bytes of the stream. It splits sequences as
// tmux does, which general parsers do not: a byte above 0x7f is never a
// control, and ESC k opens a title. Unlike tmux it also ends a string at a
// newline or NUL, since losing output is worse than showing a stray payload.
type parser struct {
	state      state
	length     int // of the sequence so far
	seq        sequence
	partial    [utf8.UTFMax]byte // the start of a character
	partialLen int
}

// sequence is an escape or control sequence, without its final byte.
type sequence struct {
	marker byte // its private prefix or intermediate byte
	params [8]int
	last   int // index of the last parameter
}

// param returns parameter i, or fallback if that is absent or zero.
func (s *sequence) param(i, fallback int) int {
	if s.params[i] == 0 {
		return fallback
	}
	return s.params[i]
}

func (p *parser) enter(s state) { p.state, p.length, p.seq = s, 0, sequence{} }

func (c *Cleaner) parse(p []byte) {
	for len(p) > 0 {
		if c.parser.state == inText && c.parser.partialLen == 0 && c.appending() {
			var n int
			c.text, n = appendPlain(c.text, p)
			p = p[n:]
			if len(p) == 0 {
				return
			}
		}
		switch c.parser.state {
		case inText:
			c.textByte(p[0])
		case inEscape, inCSI:
			c.sequenceByte(p[0])
		default:
			c.stringByte(p[0])
		}
		p = p[1:]
	}
}

func (c *Cleaner) textByte(b byte) {
	p := &c.parser
	if p.partialLen > 0 || b >= utf8.RuneSelf {
		p.partial[p.partialLen] = b
		char := p.partial[:p.partialLen+1]
		if !utf8.FullRune(char) {
			p.partialLen++
			return
		}
		p.partialLen = 0
		if r, size := utf8.DecodeRune(char); size == len(char) {
			c.losses.Binary = c.losses.Binary || size == 1
			c.print(r)
			return
		}
		c.losses.Binary = true
		for range len(char) - 1 {
			c.print(utf8.RuneError)
		}
		c.textByte(b)
		return
	}
	switch {
	case b == escape:
		p.enter(inEscape)
	case b < ' ':
		c.control(b)
	default:
		c.print(rune(b))
	}
}

func (c *Cleaner) sequenceByte(b byte) {
	p := &c.parser
	p.length++
	switch {
	case b == cancel || b == substitute || b >= utf8.RuneSelf || p.length > maxSequence:
		p.state = inText
		c.textByte(b)
	case b < ' ':
		c.textByte(b)
	case b < '0':
		p.seq.marker = b
	case p.state == inEscape:
		c.escapeFinal(b)
	case b <= '9':
		n := &p.seq.params[p.seq.last]
		*n = min(*n*10+int(b-'0'), maxParam)
	case b <= ';':
		p.seq.last = min(p.seq.last+1, len(p.seq.params)-1)
	case b <= '?':
		p.seq.marker = b
	default:
		p.state = inText
		c.controlSequence(&p.seq, b)
	}
}

func (c *Cleaner) escapeFinal(b byte) {
	p := &c.parser
	p.state = inText
	if p.seq.marker != 0 {
		c.designateCharset(p.seq.marker, b)
		return
	}
	switch b {
	case '[':
		p.enter(inCSI)
	case ']', '_', '^', 'X', 'k':
		p.enter(inString)
	case 'P':
		p.enter(inDCS)
	default:
		c.escapeSequence(b)
	}
}

func (c *Cleaner) stringByte(b byte) {
	p := &c.parser
	p.length++
	aborted := b == '\n' || b == 0 || b == cancel || b == substitute || p.length > maxString
	terminator := b == bell || b == escape
	switch {
	case aborted, p.state == inString && terminator:
		p.state = inText
		c.textByte(b)
	case p.state == inDCS && b == escape:
		p.state = inDCSEscape
	case p.state == inDCSEscape && b == '\\':
		p.state = inText
	case p.state == inDCSEscape:
		p.state = inDCS
	}
}
