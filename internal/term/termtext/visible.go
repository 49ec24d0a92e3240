package termtext

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Visible spells out the characters with which an agent's text could control a
// person's terminal or hide from them. Tabs and newlines stay.
func Visible(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isInvisible) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if isInvisible(r) {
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
