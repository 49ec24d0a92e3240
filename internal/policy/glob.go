package policy

import (
	"fmt"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/pattern"
)

// Glob is an fnmatch pattern: * and ? match any character, / included, [a-z]
// and [!a-z] are classes, and a backslash is an ordinary character.
type Glob struct {
	text          string
	exact, folded *regexp.Regexp
}

// ParseGlob compiles a pattern.
func ParseGlob(text string) (Glob, error) {
	expr, err := pattern.Regexp(strings.ReplaceAll(text, `\`, `\\`), pattern.EntireString)
	if err != nil {
		return Glob{}, fmt.Errorf("bad glob %q: %w", text, err)
	}
	g := Glob{text: text}
	if g.exact, err = regexp.Compile(expr); err == nil {
		g.folded, err = regexp.Compile("(?i)" + expr)
	}
	if err != nil {
		return Glob{}, fmt.Errorf("bad glob %q: %w", text, err)
	}
	return g, nil
}

func (g Glob) String() string { return g.text }

// match also takes the pattern's own text, so that a name with brackets can be
// written as it is.
func (g Glob) match(name string) bool { return name == g.text || g.exact.MatchString(name) }

// matchFold is for host names, in which letter case means nothing.
func (g Glob) matchFold(name string) bool {
	return strings.EqualFold(name, g.text) || g.folded.MatchString(name)
}
