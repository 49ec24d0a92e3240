// Package termguard removes all but text and drawing sequences from untrusted terminal
// output, before it reaches a person's own terminal.
//
// It works from a list of what is allowed: UTF-8 text, common controls, and
// short, well-formed sequences. So the clipboard (OSC 52) is out of reach
// however a request is written: with leading zeros, 8-bit introducers or embedded
// controls, wrapped for tmux or screen, or in another terminal's dialect. The
// terminal must use UTF-8.
package termguard

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	esc = 0x1b
	// maxSequence leaves room for a hyperlink. Anything longer is dropped.
	maxSequence = 2048

	allowedControls = "\a\b\t\n\v\f\r\x0e\x0f"
	// stringKinds follow ESC to open an OSC, DCS, SOS, PM, APC or screen's title.
	stringKinds = "]PX^_k"
)

// allowedOSC are the title, hyperlinks and colours.
var allowedOSC = []string{"0", "2", "4", "8", "10", "11", "12", "104", "110", "111", "112"}

// Filter filters one stream. The zero value is ready for use.
type Filter struct {
	// Answered says that another terminal has had this output and replied to it.
	// Queries are then dropped too: a second reply would arrive as typing.
	Answered bool
	// Pending is the unfinished character or sequence that the input so far ends
	// in. It is all the state there is, so a stream can be resumed from it.
	Pending []byte
}

// Append appends the harmless part of data to dst. It never appends part of a
// character or of a sequence.
func (f *Filter) Append(dst, data []byte) []byte {
	if len(f.Pending) > 0 {
		data = slices.Concat(f.Pending, data)
	}
	for len(data) > 0 {
		n, allowed := next(data)
		if n == 0 {
			break
		}
		if allowed && f.keeps(data[:n]) {
			dst = append(dst, data[:n]...)
		}
		data = data[n:]
	}
	f.Pending = append(f.Pending[:0], data[:min(len(data), maxSequence)]...)
	if len(data) > maxSequence {
		f.Pending = append(f.Pending, data[len(data)-1]) // it may start the terminator
	}
	return dst
}

// keeps reports whether an allowed text, control or sequence passes this filter.
func (f *Filter) keeps(token []byte) bool {
	switch {
	case token[0] != esc:
		return true
	case len(token) > maxSequence:
		return false
	}
	return !f.Answered || causesNoReply(token)
}

// next measures the text, control or sequence that data starts with. A length
// of zero means that it is unfinished.
func next(data []byte) (n int, allowed bool) {
	switch c := data[0]; {
	case c == esc:
		return sequence(data)
	case c < ' ':
		return 1, strings.IndexByte(allowedControls, c) >= 0
	case c <= '~':
		return span(data, 0, ' ', '~'), true
	case !utf8.FullRune(data):
		return 0, false
	}
	r, n := utf8.DecodeRune(data)
	return n, n > 1 && !unicode.IsControl(r)
}

func sequence(data []byte) (n int, allowed bool) {
	switch {
	case len(data) < 2:
		return 0, false
	case data[1] == '[':
		return controlSequence(data)
	case strings.IndexByte(stringKinds, data[1]) >= 0:
		return controlString(data)
	}
	switch end := span(data, 1, ' ', '/'); {
	case end == len(data):
		return 0, false
	case data[end] < '0' || data[end] > '~':
		return end, false
	case end == 1:
		return 2, strings.IndexByte("78=>DEHMc", data[1]) >= 0
	default:
		// Only the choice of a character set: ESC % @ would leave UTF-8.
		selectsCharset := data[1] == '(' || data[1] == ')'
		return end + 1, end == 2 && selectsCharset
	}
}

func controlSequence(data []byte) (n int, allowed bool) {
	end := span(data, 2, ' ', '?')
	if end == len(data) {
		return 0, false
	}
	switch final := data[end]; {
	case final < '@' || final > '~':
		return end, false
	case final == 't':
		// Sizes and the title stack. The rest move the window, or type its title.
		return end + 1, slices.Contains([]string{"14", "16", "18", "22", "23"}, firstField(data[2:end]))
	default:
		return end + 1, final != 'i' // the printer
	}
}

func controlString(data []byte) (n int, allowed bool) {
	const cancel, substitute = "\x18", "\x1a"
	end := len(data)
	if i := bytes.IndexAny(data[2:], "\a\x1b"+cancel+substitute); i >= 0 {
		end = 2 + i
	}
	switch rest := data[end:]; {
	case len(rest) == 0, len(rest) == 1 && rest[0] == esc:
		return 0, false
	case rest[0] == '\a':
		n = end + 1
	case rest[0] == esc && rest[1] == '\\':
		n = end + 2
	default:
		return end, false
	}
	body := data[2:end]
	return n, data[1] == ']' && slices.Contains(allowedOSC, firstField(body)) &&
		utf8.Valid(body) && !bytes.ContainsFunc(body, unicode.IsControl)
}

// causesNoReply reports whether an allowed sequence is known not to be a query.
func causesNoReply(sequence []byte) bool {
	body, final := sequence[2:], sequence[len(sequence)-1]
	switch {
	case sequence[1] == ']':
		return firstField(body) == "8" // a hyperlink
	case sequence[1] != '[':
		return true
	case body[0] == '?':
		setsMode := final == 'h' || final == 'l'
		return setsMode && span(body, 1, '0', ';') == len(body)-1
	}
	return strings.IndexByte("@ABCDEFGHIJKLMPSTXZ`abdefghlmrsu", final) >= 0 && span(body, 0, '0', ';') == len(body)-1
}

// span returns the end of the run of bytes from low to high that starts at i.
func span(data []byte, i int, low, high byte) int {
	for i < len(data) && low <= data[i] && data[i] <= high {
		i++
	}
	return i
}

func firstField(parameters []byte) string {
	field, _, _ := bytes.Cut(parameters, []byte(";"))
	return string(field)
}
