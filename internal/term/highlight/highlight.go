// Package highlight finds the lines of a long output that look like errors.
package highlight

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
)

const (
	// MaxLines is the most lines that [Finder.Best] returns.
	MaxLines = 10
	// MaxText is how much of a line is returned, and maxExamined how much is looked at.
	MaxText     = 240
	maxExamined = 1 << 10
	// maxAlike is how many lines may differ only in their numbers.
	maxAlike = 3
	// maxCandidates bounds the time spent on an output in which every line has a hint.
	maxCandidates = 50_000
	chunkSize     = 64 << 10
)

// Line is the start of a line, and where that is in the output.
type Line struct {
	Offset int64
	Text   string
}

// A Finder collects the first lines of each rank. The zero value is ready to use.
type Finder struct {
	found      map[rank][]Line
	candidates int
	// previous is the line before, if that was a diagnostic.
	previous string
	// goTest is the test that is printing, and goLogs has each test's latest line.
	goTest string
	goLogs map[string]Line
}

// Scan reads a part of an output, which starts at offset.
func (f *Finder) Scan(part io.Reader, offset int64) error {
	r := bufio.NewReaderSize(part, chunkSize)
	for midLine := false; !f.isDone(); {
		chunk, err := r.Peek(chunkSize)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if end := bytes.LastIndexByte(chunk, '\n'); end >= 0 && err == nil {
			chunk = chunk[:end+1]
		}
		if len(chunk) == 0 {
			break
		}
		f.scanChunk(chunk, offset, midLine)
		offset, midLine = offset+int64(len(chunk)), chunk[len(chunk)-1] != '\n'
		_, _ = r.Discard(len(chunk)) // they are buffered
	}
	return nil
}

func (f *Finder) isDone() bool {
	return len(f.found[diagnostic]) >= MaxLines || f.candidates >= maxCandidates
}

func (f *Finder) scanChunk(chunk []byte, offset int64, midLine bool) {
	lower := strings.ToLower(string(chunk))
	present := slices.DeleteFunc(slices.Clone(hints), func(hint string) bool { return !strings.Contains(lower, hint) })
	if len(present) == 0 && f.previous == "" {
		return
	}
	for line := range strings.Lines(string(chunk)) {
		text := strings.TrimRight(termtext.Head(line, maxExamined), "\n")
		lower := strings.ToLower(text)
		hasHint := slices.ContainsFunc(present, func(hint string) bool { return strings.Contains(lower, hint) })
		if isCandidate := hasHint || f.previous != ""; isCandidate && !midLine {
			f.examine(Line{offset, text})
		}
		offset, midLine = offset+int64(len(line)), false
	}
}

func (f *Finder) examine(line Line) {
	p, previous := compiled(), f.previous
	f.previous = ""
	f.candidates++
	if test := p.goTest.FindStringSubmatch(line.Text); test != nil {
		f.goTest = test[1]
		return
	}
	isGoLog := p.goLog.MatchString(line.Text)
	explainsGoFailure := isGoLog && p.goFailure.MatchString(previous)
	locatesError := previous != "" && p.location.MatchString(line.Text)
	switch {
	case explainsGoFailure, locatesError, p.continued.MatchString(previous):
		f.add(diagnostic, line)
	case isGoLog: // a message and an error look the same, until the test's verdict
		if f.goLogs == nil {
			f.goLogs = map[string]Line{}
		}
		f.goLogs[strings.Clone(f.goTest)] = line.shortened()
	default:
		if failure := p.goFailure.FindStringSubmatch(line.Text); failure != nil {
			f.add(diagnostic, f.goLogs[failure[1]])
		}
		r := p.rank(line.Text)
		f.add(r, line)
		if r == diagnostic {
			f.previous = line.Text
		}
	}
}

// shortened copies the text, so that it does not keep its chunk in memory.
func (l Line) shortened() Line {
	return Line{l.Offset, strings.Clone(termtext.Head(termtext.Valid(strings.TrimSpace(l.Text)), MaxText))}
}

func (f *Finder) add(r rank, line Line) {
	line = line.shortened()
	if r == notAnError || line.Text == "" || len(f.found[r]) >= MaxLines {
		return
	}
	alike, shape := 0, withoutDigits(line.Text)
	for _, earlier := range f.found[r] {
		if earlier.Text == line.Text {
			return
		} else if withoutDigits(earlier.Text) == shape {
			alike++
		}
	}
	if f.found == nil {
		f.found = map[rank][]Line{}
	}
	if alike < maxAlike {
		f.found[r] = append(f.found[r], line)
	}
}

func withoutDigits(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "")
}

// Best returns, in the output's order, the likeliest lines whose texts fit in maxBytes.
// Those that only speak of a failure count if the command is known to have failed.
func (f *Finder) Best(maxBytes int, failed bool) []Line {
	type ranked struct {
		Line
		cost int
	}
	var all []ranked
	for _, r := range []rank{diagnostic, labelled, worded} {
		for i, line := range f.found[r] {
			if r != worded || failed {
				all = append(all, ranked{line, (i + 1) * int(r)})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(a.cost, b.cost) })
	var best []Line
	for _, line := range all[:min(len(all), MaxLines)] {
		if maxBytes -= len(line.Text); maxBytes < 0 {
			break
		}
		best = append(best, line.Line)
	}
	slices.SortFunc(best, func(a, b Line) int { return cmp.Compare(a.Offset, b.Offset) })
	return best
}
