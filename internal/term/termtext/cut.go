package termtext

import (
	"strings"
	"unicode/utf8"
)

// Head returns at most the first n bytes of text, cut between characters.
func Head[T ~string | ~[]byte](text T, n int) T {
	if n >= len(text) {
		return text
	}
	n = max(n, 0)
	for cut := n; cut >= 0 && cut > n-utf8.UTFMax; cut-- {
		if utf8.RuneStart(text[cut]) {
			return text[:cut]
		}
	}
	return text[:n]
}

// Tail returns at most the last n bytes of text, cut between characters.
func Tail[T ~string | ~[]byte](text T, n int) T {
	if n >= len(text) {
		return text
	}
	start := len(text) - max(n, 0)
	for cut := start; cut < start+utf8.UTFMax; cut++ {
		if cut == len(text) || utf8.RuneStart(text[cut]) {
			return text[cut:]
		}
	}
	return text[start:]
}

// Valid returns text as valid UTF-8 with no NUL: U+FFFD stands for each NUL
// and each run of invalid bytes.
func Valid[T ~string | ~[]byte](text T) string {
	return strings.ReplaceAll(strings.ToValidUTF8(string(text), "\uFFFD"), "\x00", "\uFFFD")
}
