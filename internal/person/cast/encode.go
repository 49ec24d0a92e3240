package cast

import (
	"bytes"
	"fmt"
	"time"
	"unicode/utf8"
)

// A write that is cut short by a kill or a full disk ends at a page boundary. No
// line crosses one, so the file always holds whole lines.
const (
	pageSize = 4096
	// minLine is room for an event of one character.
	minLine = 64
)

// The kinds of event in asciicast v2. Input ("i") is never recorded.
const (
	output = 'o'
	marker = 'm'
	resize = 'r'
)

// encoder buffers lines to append to a file.
type encoder struct {
	// offset is where in the file buf belongs.
	offset int64
	buf    []byte
}

func (e *encoder) room() int { return pageSize - int((e.offset+int64(len(e.buf)))%pageSize) }

// header must come first.
func (e *encoder) header(size size, start time.Time, title string, prunable bool) {
	const maxTitle = 512
	e.buf = fmt.Appendf(e.buf, `{"version":2,"width":%d,"height":%d,"timestamp":%d,"idle_time_limit":2,`, size.Width, size.Height, start.Unix())
	if prunable {
		e.buf = append(e.buf, prunableField...)
	}
	e.buf = append(e.buf, `"title":"`...)
	e.buf, _ = appendEscaped(e.buf, []byte(title), maxTitle)
	e.endLine(`"}`)
}

// output adds as many events as text needs.
func (e *encoder) output(at time.Duration, text []byte) {
	for len(text) > 0 {
		text = e.event(at, output, text)
	}
}

// unsplit adds an event that cannot be split. Its text is cut to fit a page.
func (e *encoder) unsplit(at time.Duration, kind byte, text string) {
	before := len(e.buf)
	rest := e.event(at, kind, []byte(text))
	if len(rest) == 0 {
		return
	}
	e.buf = e.buf[:before]
	if e.room() < pageSize {
		e.buf = fmt.Appendf(e.buf, `[%.6f,"o",""]`, at.Seconds())
		e.fillPage()
	}
	e.event(at, kind, []byte(text))
}

// event adds one line with as much of text as fits the page, and returns the rest.
func (e *encoder) event(at time.Duration, kind byte, text []byte) (rest []byte) {
	const end = `"]`
	e.buf = fmt.Appendf(e.buf, `[%.6f,"%c","`, at.Seconds(), kind)
	e.buf, rest = appendEscaped(e.buf, text, e.room()-len(end+"\n"))
	e.endLine(end)
	return rest
}

func (e *encoder) endLine(end string) {
	e.buf = append(e.buf, end...)
	if e.room() <= minLine {
		e.fillPage()
	} else {
		e.buf = append(e.buf, '\n')
	}
}

// fillPage pads the line with spaces to the end of the page.
func (e *encoder) fillPage() {
	e.buf = append(append(e.buf, bytes.Repeat([]byte(" "), e.room()-1)...), '\n')
}

// appendEscaped appends at most limit bytes of a JSON string, and returns the
// text that did not fit.
func appendEscaped(dst, text []byte, limit int) (out, rest []byte) {
	for limit += len(dst); len(text) > 0; {
		before := len(dst)
		r, n := utf8.DecodeRune(text)
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case r < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
		if len(dst) > limit {
			return dst[:before], text
		}
		text = text[n:]
	}
	return dst, nil
}
