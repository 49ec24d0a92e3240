package buffers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"
)

// blockSize is how much text is searched at a time.
const blockSize = 256 << 10

// ErrEmptyMatch is returned when a regular expression matches no text at all,
// which gives nothing to show and nowhere to resume.
var ErrEmptyMatch = errors.New("the pattern has a zero-length match; make it match at least one character")

// LongMatchNote explains [Page.LongMatchPossible] to a user.
const LongMatchNote = "A match longer than 64 KB would have been cut short or missed; search for its start or its end alone."

// Scan says where to search, and for how long. All offsets are absolute bytes.
type Scan struct {
	// Start and End bound the text. No match or snippet reaches outside.
	Start, End int64
	// From is the [Page.Next] of the previous page. Zero means Start.
	From int64
	// Budget stops the page after about this many bytes, and MaxMatches after
	// this many matches. Zero means no limit. A match that starts within the
	// budget is found whole.
	Budget     int64
	MaxMatches int
	// Context is how far a snippet reaches on each side of its match, widened to
	// whole characters. WithinLine also stops it at the ends of the line.
	Context    int
	WithinLine bool
	// Growing says that text may yet be added at End. The last page's Next then
	// stays early enough to catch a match that is only half there.
	Growing bool
}

// Page is the result of one [Scan].
type Page struct {
	// Matches are in order. Those of a literal or a regex never overlap.
	Matches []Match
	// Next is where to resume so that no match is missed or repeated.
	Next int64
	// More is set if the page stopped short of the end.
	More bool
	// Scanned is how many bytes the page covers.
	Scanned int64
	// SkippedLines and SkippedBytes count what was too long for a fuzzy search.
	SkippedLines int
	SkippedBytes int64
	// LongMatchPossible says that the regex could have a match here that is longer
	// than [MaxRegexMatch], which would have been cut short or missed.
	LongMatchPossible bool
}

// Match is one place where a pattern was found.
type Match struct {
	Offset int64
	Length int
	// Snippet is the match with its context, byte for byte, so it need not be
	// valid UTF-8. It starts at SnippetOffset.
	Snippet       string
	SnippetOffset int64
	// Fuzzy is set for a fuzzy match, and Score is then its [Searcher.Score].
	Fuzzy bool
	Score float64
}

// Text returns what matched.
func (m Match) Text() string { return m.Snippet[m.Offset-m.SnippetOffset:][:m.Length] }

// span is a range of bytes in a block.
type span struct{ start, end int }

// Search returns one page of the matches in text.
func (s *Searcher) Search(ctx context.Context, text io.ReaderAt, scan Scan) (Page, error) {
	if scan.From == 0 {
		scan.From = scan.Start
	}
	if scan.Start < 0 || scan.From < scan.Start || scan.From > scan.End {
		return Page{}, fmt.Errorf("offset %d is outside the text, which runs from %d to %d", scan.From, scan.Start, scan.End)
	}
	scan.Context = int(max(0, min(int64(scan.Context), scan.End)))
	p := scanner{Searcher: s, Scan: scan, source: text, page: Page{Next: scan.From}, lastEnd: scan.From}
	if s.fuzzy != nil {
		p.scorer = s.fuzzy.scorer()
	}
	stop := scan.End
	if scan.Budget > 0 && scan.Budget < stop-scan.From {
		stop = scan.From + scan.Budget
	}
	for p.page.Next < stop && !p.page.More {
		if err := ctx.Err(); err != nil {
			return Page{}, err
		}
		if err := p.searchBlock(ctx, min(stop, p.page.Next+blockSize)); err != nil {
			return Page{}, err
		}
	}
	p.page.Scanned, p.page.More = p.page.Next-scan.From, p.page.Next < scan.End
	if scan.Growing && !p.page.More {
		p.page.Next = max(p.lastEnd, p.unfinished())
	}
	return p.page, nil
}

// scanner is the state of one search.
type scanner struct {
	*Searcher
	Scan
	source io.ReaderAt
	scorer *scorer
	page   Page
	// lastEnd is where the last match ended.
	lastEnd int64

	// block is the text from base on: the part being searched, and a margin.
	block, lowered []byte
	base           int64
}

// margins returns how much text a block needs on each side for its matches to be right.
func (s *Searcher) margins() (before, after int64) {
	before, after = utf8.UTFMax, int64(len(s.literal))
	if s.regex != nil {
		after = MaxRegexMatch
	}
	if s.fuzzy != nil {
		before, after = MaxFuzzyLine+1, max(after, MaxFuzzyLine+1)
	}
	return before, after + 2*utf8.UTFMax
}

// searchBlock collects the matches that start from page.Next up to stop.
func (p *scanner) searchBlock(ctx context.Context, stop int64) (err error) {
	before, after := p.margins()
	p.base = max(p.Start, p.page.Next-before)
	p.block, err = readRange(p.source, p.block, p.base, min(p.End, stop+after))
	if err != nil {
		return err
	}
	if p.lowers {
		p.lowered = lower(append(p.lowered[:0], p.block...))
	}
	at, limit := int(p.page.Next-p.base), charEnd(p.block, int(stop-p.base))
	if p.regex != nil && stop+after < p.End && p.regex.maySpan(p.block[limit:]) {
		p.page.LongMatchPossible = true
	}
	for at < limit {
		match, found := p.findExact(at)
		if !found || match.start >= limit {
			match, found = span{limit, limit}, false
		}
		err := p.addFuzzy(ctx, at, match.start)
		if err != nil || p.page.More {
			return err
		}
		if found {
			err := p.add(match, false)
			if err != nil || p.page.More {
				return err
			}
		}
		at = match.end
	}
	p.page.Next = p.base + int64(at)
	return nil
}

func (p *scanner) findExact(from int) (span, bool) {
	text := p.block
	switch {
	case p.regex != nil:
		return p.regex.find(text, from)
	case p.literal == nil:
		return span{}, false
	case p.lowers:
		text = p.lowered
	}
	i := index(text[from:], p.literal)
	return span{from + i, from + i + len(p.literal)}, i >= 0
}

// addFuzzy collects the fuzzy matches that start from from up to to. It scores
// whole lines, so that the result does not depend on where a page starts.
func (p *scanner) addFuzzy(ctx context.Context, from, to int) error {
	if p.fuzzy == nil {
		return nil
	}
	for start := bytes.LastIndexByte(p.block[:from], '\n') + 1; start < to && !p.page.More; {
		if err := ctx.Err(); err != nil {
			return err
		}
		end := lineEnd(p.block, start)
		if end-start > MaxFuzzyLine {
			if start >= from {
				p.page.SkippedLines++
			}
			p.page.SkippedBytes += int64(min(end, to) - max(start, from))
		} else if w, ok := p.scorer.best(p.block[start:end], p.query.Threshold); ok && from <= start+w.start && start+w.start < to {
			if err := p.add(span{start + w.start, start + w.end}, true); err != nil {
				return err
			}
		}
		start = end + 1
	}
	return nil
}

// add records a match or, if the page is full, ends the page before it.
func (p *scanner) add(at span, fuzzy bool) (err error) {
	m := Match{Offset: p.base + int64(at.start), Length: at.end - at.start, Fuzzy: fuzzy}
	if m.Length == 0 {
		return ErrEmptyMatch
	}
	if p.MaxMatches > 0 && len(p.page.Matches) == p.MaxMatches {
		p.page.Next, p.page.More = m.Offset, true
		return nil
	}
	if fuzzy {
		m.Score = p.scorer.score(p.block[at.start:at.end])
	}
	m.Snippet, m.SnippetOffset, err = p.snippet(m)
	p.page.Matches, p.lastEnd = append(p.page.Matches, m), m.Offset+int64(m.Length)
	return err
}

func (p *scanner) snippet(m Match) (snippet string, offset int64, err error) {
	reach := int64(p.Context) + utf8.UTFMax
	from, to := max(p.Start, m.Offset-reach), min(p.End, m.Offset+int64(m.Length)+reach)
	var text []byte
	if from >= p.base && to <= p.base+int64(len(p.block)) {
		text = p.block[from-p.base : to-p.base]
	} else if text, err = readRange(p.source, nil, from, to); err != nil {
		return "", 0, err
	}
	match := span{int(m.Offset - from), int(m.Offset-from) + m.Length}
	start, end := charStart(text, max(0, match.start-p.Context)), charEnd(text, min(len(text), match.end+p.Context))
	if p.WithinLine {
		start += bytes.LastIndexByte(text[start:match.start], '\n') + 1
		end = max(match.end, lineEnd(text[:end], match.end-1))
	}
	return string(text[start:end]), from + int64(start), nil
}

// unfinished returns the earliest offset at which more text could complete a
// match: for all but a literal, the start of the last line.
func (p *scanner) unfinished() int64 {
	start := bytes.LastIndexByte(p.block, '\n') + 1
	if p.literal != nil && p.fuzzy == nil {
		start = max(0, len(p.block)-len(p.literal)+1)
	}
	return p.base + int64(charStart(p.block, start))
}

// readRange reads the bytes from from up to to, into buf if they fit.
func readRange(r io.ReaderAt, buf []byte, from, to int64) ([]byte, error) {
	buf = slices.Grow(buf[:0], int(to-from))[:to-from]
	if n, err := r.ReadAt(buf, from); n < len(buf) {
		return nil, fmt.Errorf("reading the text at offset %d: %w", from+int64(n), err)
	}
	return buf, nil
}

// lineEnd returns the index of the first newline at i or later, or len(text).
func lineEnd(text []byte, i int) int {
	if n := bytes.IndexByte(text[i:], '\n'); n >= 0 {
		return i + n
	}
	return len(text)
}

// charStart moves i back to the start of the character that it is in.
func charStart(text []byte, i int) int {
	for start := i; i < len(text) && start >= 0 && start > i-utf8.UTFMax; start-- {
		_, size := utf8.DecodeRune(text[start:])
		if utf8.RuneStart(text[start]) && start+size > i {
			return start
		}
	}
	return i
}

// charEnd moves i on to the end of the character that it is in the middle of.
func charEnd(text []byte, i int) int {
	if start := charStart(text, i); start < i {
		return start + runeOffset(text[start:], 1)
	}
	return i
}
