// Package shellquote quotes words so that fish and every POSIX shell read them back unchanged.
package shellquote

import (
	"regexp"
	"strings"
)

var (
	// plain leaves out "=" and "%", which zsh and fish expand at the start of a word.
	plain = regexp.MustCompile(`^[\w@+:,./-]+$`)
	// fish gives backslashes and single quotes a meaning inside quotes, so they stay outside.
	outside = strings.NewReplacer(`\`, `'\\'`, `'`, `'\''`)
)

// Word quotes one word, if it needs quoting.
func Word(word string) string {
	if plain.MatchString(word) {
		return word
	}
	return "'" + outside.Replace(word) + "'"
}

// Line quotes each word, and joins them into a command line.
func Line(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Word(word)
	}
	return strings.Join(quoted, " ")
}
