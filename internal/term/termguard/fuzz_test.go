package termguard

import (
	"regexp"
	"testing"
	"unicode/utf8"
)

func FuzzFilter(f *testing.F) {
	f.Add("é\x1b[1;31m\x1b]8;;u\x1b\\\x1b]052;c;aGk=\a\x1bPtmux;\x1b\x1b]52;\a\x1b\\\x1b(B\u009d52;\x1b[21t\x1b%@", uint8(2))
	forbidden := regexp.MustCompile(`\x1b\]0*(52|1337)|\x1b[PX^_k%]|\x1b\[21t|[\x00\x05\x18\x1a\x7f-\x{9f}]`)
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		got := filter(text, len(text)+1)
		if !utf8.ValidString(got) || forbidden.MatchString(got) {
			t.Fatalf("it gave %q", got)
		}
		// A drop must not join its neighbours into something new.
		if again := filter(got, len(got)+1); again != got {
			t.Fatalf("it gave %q, which filters to %q", got, again)
		}
		if pieces := filter(text, int(size)+1); pieces != got {
			t.Fatalf("it gave %q whole and %q in pieces", got, pieces)
		}
	})
}
