package core

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestWithinLineMatchesJustWhereALineWould(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for _, source := range []string{`a\sb`, `a[^x]b`, `(?s)a.b`, `^ab$`, `\Ab+\z`, `a\nb`, `(?i)A B|^x`, `a\W*b`, `a[\n]b|xx`, `\bab\b`} {
		pattern := regexp.MustCompile(source)
		whole, err := withinLine([]*regexp.Regexp{regexp.MustCompile("never"), pattern})
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		for range 500 {
			text := randomText(r, "a", "b", "x", " ", "\n")
			if got := whole.MatchString(text); got != slices.ContainsFunc(strings.Split(text, "\n"), pattern.MatchString) {
				t.Fatalf("%s, as %s, on %q: %t", source, whole, text, got)
			}
		}
	}
}
