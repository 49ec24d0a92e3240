package buffers

import (
	"math/bits"
	"unicode"
	"unicode/utf8"
)

// fuzzyPattern is a pattern prepared for scoring. Each of its distinct characters
// is a symbol, numbered from 1; every other character is symbol 0.
type fuzzyPattern struct {
	ignoreCase bool
	length     int // in characters
	ascii      [utf8.RuneSelf]int32
	others     map[rune]int32
	// For each symbol, the set of its positions in the pattern, and their number.
	positions [][]uint64
	counts    []int
}

func newFuzzyPattern(q Query) *fuzzyPattern {
	l := &fuzzyPattern{ignoreCase: q.IgnoreCase, length: utf8.RuneCountInString(q.Pattern), others: map[rune]int32{}}
	words := (l.length + 63) / 64
	l.positions, l.counts = [][]uint64{make([]uint64, words)}, []int{0}
	for i, r := range []rune(q.Pattern) {
		symbol := l.symbol(r)
		if symbol == 0 {
			symbol = int32(len(l.positions))
			l.others[l.fold(r)] = symbol
			l.positions, l.counts = append(l.positions, make([]uint64, words)), append(l.counts, 0)
		}
		l.positions[symbol][i/64] |= 1 << (i % 64)
		l.counts[symbol]++
	}
	for r := range l.ascii {
		l.ascii[r] = l.symbol(rune(r))
	}
	return l
}

func (l *fuzzyPattern) fold(r rune) rune {
	if l.ignoreCase {
		return unicode.ToLower(r)
	}
	return r
}

func (l *fuzzyPattern) symbol(r rune) int32 { return l.others[l.fold(r)] }

// scorer holds the scratch space of one search.
type scorer struct {
	*fuzzyPattern
	symbols  []int32
	row      []uint64
	inWindow []int
}

func (l *fuzzyPattern) scorer() *scorer {
	return &scorer{fuzzyPattern: l, row: make([]uint64, len(l.positions[0])), inWindow: make([]int, len(l.counts))}
}

func (s *scorer) load(text []byte) {
	s.symbols = s.symbols[:0]
	for _, r := range string(text) {
		if r < utf8.RuneSelf {
			s.symbols = append(s.symbols, s.ascii[r])
		} else {
			s.symbols = append(s.symbols, s.symbol(r))
		}
	}
}

func (s *scorer) ratio(common, length int) float64 {
	return float64(2*common) / float64(s.length+length)
}

func (s *scorer) score(text []byte) float64 {
	s.load(text)
	return s.ratio(s.common(s.symbols), len(s.symbols))
}

// common returns the length of the longest subsequence that symbols and the
// pattern share. It computes a row of the usual table 64 cells at a time: a
// zero bit marks a column at which the row's value rises.
func (s *scorer) common(symbols []int32) (length int) {
	for i := range s.row {
		s.row[i] = ^uint64(0)
	}
	for _, symbol := range symbols {
		var sum, carry uint64
		for i, positions := range s.positions[symbol] {
			sum, carry = bits.Add64(s.row[i], s.row[i]&positions, carry)
			s.row[i] = sum | s.row[i]&^positions
		}
	}
	for _, word := range s.row {
		length += bits.OnesCount64(^word)
	}
	return length
}

// best returns the first of the best-scoring windows of a line, if it reaches
// the threshold. A window has the pattern's length, or is the whole line.
func (s *scorer) best(line []byte, threshold float64) (span, bool) {
	s.load(line)
	size := min(s.length, len(s.symbols))
	if size == 0 || s.ratio(size, size) < threshold {
		return span{}, false
	}
	// The characters that a window shares with the pattern, in any order, bound
	// its score and are cheap to track. Few windows reach the threshold by that bound.
	clear(s.inWindow)
	shared, bestStart := 0, -1
	need := max(0, int(threshold*float64(s.length+size)/2)-1)
	for s.ratio(need, size) < threshold {
		need++
	}
	for i, symbol := range s.symbols {
		s.inWindow[symbol]++
		if s.inWindow[symbol] <= s.counts[symbol] {
			shared++
		}
		start := i + 1 - size
		if start < 0 {
			continue
		}
		if shared >= need {
			if common := s.common(s.symbols[start : i+1]); common >= need {
				bestStart, need = start, common+1
			}
		}
		leaving := s.symbols[start]
		s.inWindow[leaving]--
		if s.inWindow[leaving] < s.counts[leaving] {
			shared--
		}
	}
	if bestStart < 0 {
		return span{}, false
	}
	start := runeOffset(line, bestStart)
	return span{start, start + runeOffset(line[start:], size)}, true
}

// runeOffset returns the size of the first n characters of text.
func runeOffset(text []byte, n int) (offset int) {
	for range n {
		_, size := utf8.DecodeRune(text[offset:])
		offset += size
	}
	return offset
}
