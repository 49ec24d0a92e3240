package termtext

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Visible spells out the characters with which an agent's text could control a
// person's terminal or hide from them. Tabs and newlines stay.
func Visible(text string) string { return escapeRunes(text, isInvisible) }

// Printable is stricter than [Visible], for text that a person is asked to approve. It spells
// out every character but the visible ones and the plain space.
func Printable(text string) string {
	return escapeRunes(text, func(r rune) bool {
		return !unicode.IsPrint(r) || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
	})
}

// escapeRunes writes some characters as Go escapes, and invalid UTF-8 as U+FFFD.
func escapeRunes(text string, needsEscape func(rune) bool) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if needsEscape(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func isInvisible(r rune) bool {
	if r < utf8.RuneSelf {
		return r != '\t' && r != '\n' && unicode.IsControl(r)
	}
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}
