package review

import (
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
)

// LineKind is the role of a line in a diff.
type LineKind string

// The kinds of line. Each is also a class in the report's style sheet.
const (
	Comment   LineKind = "comment"
	FileStart LineKind = "file"
	Header    LineKind = "header"
	Hunk      LineKind = "hunk"
	Added     LineKind = "add"
	Removed   LineKind = "del"
	Context   LineKind = "ctx"
)

// DiffLines classifies a diff's lines, given in order. The zero value is at the diff's start.
type DiffLines struct{ inHunk bool }

// Kind returns that of the next line.
func (d *DiffLines) Kind(line string) LineKind {
	switch {
	case strings.HasPrefix(line, "#"):
		return Comment
	case strings.HasPrefix(line, "diff "):
		d.inHunk = false
		return FileStart
	case strings.HasPrefix(line, "@@"):
		d.inHunk = true
		return Hunk
	case !d.inHunk:
		return Header
	case strings.HasPrefix(line, "+"):
		return Added
	case strings.HasPrefix(line, "-"):
		return Removed
	}
	return Context
}

// diffSpans returns a diff as runs of lines of one kind.
func diffSpans(diff string) (spans []span) {
	var lines DiffLines
	start, end, kind := 0, 0, LineKind("")
	endRun := func() {
		if end > start {
			spans = append(spans, span{Text: termtext.Visible(diff[start:end]), Class: kind})
		}
		start = end
	}
	for line := range strings.Lines(diff) {
		next := lines.Kind(line)
		if next != kind || next == FileStart {
			endRun()
		}
		kind, end = next, end+len(line)
	}
	endRun()
	return spans
}
