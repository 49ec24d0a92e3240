package buffers

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"
)

// Mode is a way of reading a pattern.
type Mode string

// The modes of a [Query].
const (
	// Literal finds the pattern itself.
	Literal Mode = "literal"
	// Regex finds a regular expression in Go's syntax. A match may span lines;
	// one longer than [MaxRegexMatch] may be cut short or missed; see [Page.LongMatchPossible].
	Regex Mode = "regex"
	// Fuzzy finds, in each line, the first substring of the pattern's length that
	// is most similar to it. It skips lines longer than [MaxFuzzyLine].
	Fuzzy Mode = "fuzzy"
)

// Limits of a search, in bytes.
const (
	MaxPattern    = 64 << 10
	MaxRegexMatch = 64 << 10
	MaxFuzzyLine  = 4096
)

// DefaultThreshold is a [Query.Threshold] that allows one wrong character in five.
const DefaultThreshold = 0.8

// Query says what to search for.
type Query struct {
	Pattern string
	// Mode is Literal if it is empty.
	Mode       Mode
	IgnoreCase bool
	// WholeText makes ^ and $ mean the ends of the text, not of each line.
	WholeText bool
	// AlsoFuzzy adds the matches of Fuzzy to those of Literal or Regex, except
	// any that starts within one of them.
	AlsoFuzzy bool
	// Threshold is the least [Searcher.Score] of a fuzzy match, from 0 to 1.
	Threshold float64
}

// Searcher is a compiled [Query]. It is safe for concurrent use.
type Searcher struct {
	query Query
	// At most one of literal and regex is set.
	literal []byte
	regex   *regex
	// lowers means that literal is looked for in a lower-case copy of the text.
	lowers bool
	// fuzzy is set if the query has fuzzy matches.
	fuzzy *fuzzyPattern
}

// Compile checks a query and prepares it.
func Compile(q Query) (*Searcher, error) {
	switch {
	case q.Pattern == "":
		return nil, errors.New("the pattern is empty")
	case len(q.Pattern) > MaxPattern:
		return nil, fmt.Errorf("the pattern has %d bytes, and the limit is %d", len(q.Pattern), MaxPattern)
	case !(q.Threshold >= 0 && q.Threshold <= 1):
		return nil, fmt.Errorf("the threshold is %v, and must be from 0 to 1", q.Threshold)
	}
	s := &Searcher{query: q}
	var err error
	switch mode := cmp.Or(q.Mode, Literal); {
	case mode == Fuzzy:
	case mode == Regex:
		s.regex, err = compileRegex(q.Pattern, q)
	case mode != Literal:
		err = fmt.Errorf("there is no search mode %q; use literal, regex or fuzzy", q.Mode)
	case !q.IgnoreCase:
		s.literal = []byte(q.Pattern)
	case utf8.RuneCountInString(q.Pattern) == len(q.Pattern):
		s.literal, s.lowers = lower([]byte(q.Pattern)), true
	default:
		s.regex, err = compileRegex(regexp.QuoteMeta(q.Pattern), q)
	}
	if err != nil {
		return nil, err
	}
	if q.Mode == Fuzzy || q.AlsoFuzzy {
		if len(q.Pattern) > MaxFuzzyLine {
			return nil, fmt.Errorf("a fuzzy pattern has at most %d bytes; use a shorter one", MaxFuzzyLine)
		}
		s.fuzzy = newFuzzyPattern(q)
	}
	return s, nil
}

// Score says how similar text is to the pattern, from 0 to 1: twice the length of
// their longest common subsequence of characters, over the sum of their lengths.
func (s *Searcher) Score(text string) float64 {
	return newFuzzyPattern(s.query).scorer().score([]byte(text))
}
