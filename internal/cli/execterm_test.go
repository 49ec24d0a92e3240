package cli

import (
	"strings"
	"testing"
)

func TestOnlyDrawingReachesTheTerminal(t *testing.T) {
	const drawing = "é\t\x1b[1;31mred\x1b[m\x1b[2J\x1b[3;4H\x1b[?1049h\x1b(B\x1b7\r\n"
	for printed, want := range map[string]string{
		drawing:                                     drawing,
		"a\x1b]52;c;eA==\ab\x1b]0;title\x1b\\c":     "abc",
		"a\x1b[6n\x1b[c\x1b[21t\x1b[?1$p\x05b":      "ab",
		"a\x1b[?1;1S\x1b[?4m\x1b[>4;2mb":            "ab",
		"a\x1bP+q544e\x1b\\b\x1b_Gf=1\x1b\\c":       "abc",
		"a\u009d52;c\u009cb":                        "a52;cb",
		"a\x9b6nb":                                  "ab",
		"a\x1b[" + strings.Repeat("1;", 500) + "mb": "ab",
	} {
		for _, piece := range []int{1, len(printed)} {
			var got strings.Builder
			w := newDrawingOnly(&got)
			for rest := printed; rest != ""; rest = rest[piece:] {
				if _, err := w.Write([]byte(rest[:piece])); err != nil {
					t.Fatal(err)
				}
			}
			if got.String() != want {
				t.Errorf("%.60q in pieces of %d became %.60q, want %q", printed, piece, got.String(), want)
			}
		}
	}
}
