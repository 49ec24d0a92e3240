package buffers

import (
	"bytes"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// regex adds two things that package regexp lacks: searching from an offset
// with the text before it in view, and skipping lines that cannot match.
type regex struct {
	plain *regexp.Regexp
	// shifted is any one character and then the pattern, as group 1. It is set
	// if the pattern depends on the character before a match.
	shifted *regexp.Regexp
	// needle is set if every match holds it and lies within one line.
	needle []byte
	// unbounded says that a match can have any length, and consumes which ASCII bytes it can hold.
	unbounded bool
	consumes  [utf8.RuneSelf]bool
}

func compileRegex(pattern string, q Query) (*regex, error) {
	flags := syntax.Perl
	if q.IgnoreCase {
		flags |= syntax.FoldCase
	}
	if !q.WholeText {
		flags &^= syntax.OneLine
	}
	r := &regex{}
	tree, err := syntax.Parse(pattern, flags)
	if err == nil {
		r.plain, err = regexp.Compile(tree.String())
	}
	if err == nil && anyNode(tree, looksBehind) {
		r.shifted, err = regexp.Compile(`(?s:.)(` + tree.String() + `)`)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; to find the text as it is, use the literal mode", err)
	}
	r.unbounded = anyNode(tree, repeatsFreely)
	for c := range r.consumes {
		r.consumes[c] = anyNode(tree, func(re *syntax.Regexp) bool { return consumes(re, rune(c)) })
	}
	if !r.consumes['\n'] {
		r.needle = []byte(requiredText(tree))
	}
	return r, nil
}

// maySpan reports whether one match could cover all of a long text.
func (r *regex) maySpan(text []byte) bool {
	return r.unbounded && !slices.ContainsFunc(text, func(c byte) bool { return c < utf8.RuneSelf && !r.consumes[c] })
}

// find returns the first match that starts at from or later.
func (r *regex) find(text []byte, from int) (span, bool) {
	if len(r.needle) == 0 {
		return r.run(text, from)
	}
	for {
		i := index(text[from:], r.needle)
		if i < 0 {
			return span{}, false
		}
		start := from + bytes.LastIndexByte(text[from:from+i], '\n') + 1
		// Keep the newline, or \z would match at the end of the line.
		from = min(lineEnd(text, from+i)+1, len(text))
		if match, ok := r.run(text[:from], start); ok {
			return match, true
		}
	}
}

func (r *regex) run(text []byte, from int) (span, bool) {
	if r.shifted == nil || from == 0 {
		if at := r.plain.FindIndex(text[from:]); at != nil {
			return span{from + at[0], from + at[1]}, true
		}
		return span{}, false
	}
	_, size := utf8.DecodeLastRune(text[:from])
	from -= size
	if at := r.shifted.FindSubmatchIndex(text[from:]); at != nil {
		return span{from + at[2], from + at[3]}, true
	}
	return span{}, false
}

func anyNode(re *syntax.Regexp, is func(*syntax.Regexp) bool) bool {
	return is(re) || slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return anyNode(sub, is) })
}

func looksBehind(re *syntax.Regexp) bool {
	return re.Op == syntax.OpBeginLine || re.Op == syntax.OpBeginText ||
		re.Op == syntax.OpWordBoundary || re.Op == syntax.OpNoWordBoundary
}

func repeatsFreely(re *syntax.Regexp) bool {
	return re.Op == syntax.OpStar || re.Op == syntax.OpPlus || re.Max < 0
}

// consumes reports whether a node itself can match c, in either letter case.
func consumes(re *syntax.Regexp, c rune) bool {
	switch re.Op {
	case syntax.OpAnyChar:
		return true
	case syntax.OpAnyCharNotNL:
		return c != '\n'
	case syntax.OpLiteral:
		return slices.ContainsFunc(re.Rune, func(r rune) bool { return unicode.ToLower(r) == unicode.ToLower(c) })
	case syntax.OpCharClass:
		for bounds := range slices.Chunk(re.Rune, 2) {
			if bounds[0] <= c && c <= bounds[1] {
				return true
			}
		}
	}
	return false
}

// requiredText returns the longest text that every match is known to hold.
func requiredText(re *syntax.Regexp) (longest string) {
	switch re.Op {
	case syntax.OpLiteral:
		// U+FFFD also matches any invalid byte.
		if re.Flags&syntax.FoldCase == 0 && !slices.Contains(re.Rune, utf8.RuneError) {
			return string(re.Rune)
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			if text := requiredText(sub); len(text) > len(longest) {
				longest = text
			}
		}
	}
	return longest
}
