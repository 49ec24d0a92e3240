package core

import (
	"regexp"
	"regexp/syntax"
	"slices"
)

// withinLine returns a pattern for a whole text that matches where one of these would match one of its lines.
func withinLine(patterns []*regexp.Regexp) (*regexp.Regexp, error) {
	either := &syntax.Regexp{Op: syntax.OpAlternate}
	for _, pattern := range patterns {
		tree, err := syntax.Parse(pattern.String(), syntax.Perl)
		if err != nil {
			return nil, err
		}
		keepToLine(tree)
		either.Sub = append(either.Sub, tree)
	}
	return regexp.Compile(either.String())
}

func keepToLine(node *syntax.Regexp) {
	switch node.Op {
	case syntax.OpBeginText:
		node.Op = syntax.OpBeginLine
	case syntax.OpEndText:
		node.Op = syntax.OpEndLine
	case syntax.OpAnyChar:
		node.Op = syntax.OpAnyCharNotNL
	case syntax.OpLiteral:
		if slices.Contains(node.Rune, '\n') {
			node.Op = syntax.OpNoMatch
		}
	case syntax.OpCharClass:
		var ranges []rune
		for pair := range slices.Chunk(node.Rune, 2) {
			if pair[0] < '\n' {
				ranges = append(ranges, pair[0], min(pair[1], '\n'-1))
			}
			if pair[1] > '\n' {
				ranges = append(ranges, max(pair[0], '\n'+1), pair[1])
			}
		}
		node.Rune = ranges
	default:
		for _, sub := range node.Sub {
			keepToLine(sub)
		}
	}
}
