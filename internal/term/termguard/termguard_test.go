package termguard

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func filter(text string, pieceSize int) string {
	var f Filter
	var out []byte
	for piece := range slices.Chunk([]byte(text), pieceSize) {
		out = f.Append(out, piece)
	}
	return string(out)
}

func TestWhatDrawsPasses(t *testing.T) {
	const text = "plain é 日本 🙂\r\n\t\b\a\x1b[38;2;1;2;3m\x1b[4:3m\x1b[?1049h\x1b[2 q\x1b(B\x1b7\x1b=\x1b[22;0;0t" +
		"\x1b]8;;https://example.com/\x1b\\link\x1b]8;;\x1b\\\x1b]0;title\a\x1b]112\a"
	for _, size := range []int{1, 2, 7, len(text)} {
		if got := filter(text, size); got != text {
			t.Errorf("in pieces of %d: %q", size, got)
		}
	}
}

func TestTheRestIsDropped(t *testing.T) {
	for name, c := range map[string]struct{ in, want string }{
		"clipboard":            {"\x1b]52;c;aGk=\a", ""},
		"clipboard, with ST":   {"\x1b]52;c;aGk=\x1b\\", ""},
		"clipboard query":      {"\x1b]52;c;?\a", ""},
		"leading zero":         {"\x1b]052;c;aGk=\a", ""},
		"control in number":    {"\x1b]5\x002;c;aGk=\a", ""},
		"control after ESC":    {"\x1b\x00]52;c;aGk=\a", "]52;c;aGk=\a"},
		"8-bit":                {"\x9d52;c;aGk=\x9c", "52;c;aGk="},
		"8-bit in UTF-8":       {"\u009d52;c;aGk=\u009c", "52;c;aGk="},
		"wrapped for tmux":     {"\x1bPtmux;\x1b\x1b]52;c;aGk=\a\x1b\\", ""},
		"wrapped for screen":   {"\x1bP\x1b]52;c;aGk=\a\x1b\\", ""},
		"inside a title":       {"\x1b]0;x\x1b]52;c;aGk=\a", ""},
		"8-bit inside a title": {"\x1b]0;x\u009c\u009d52;c;aGk=\a", ""},
		"joined by a drop":     {"\x1b\x1b]52;\a]52;c;aGk=\a", "]52;c;aGk=\a"},
		"long":                 {"\x1b]52;c;" + strings.Repeat("A", 3*maxSequence) + "\x1b\\", ""},
		"long title":           {"\x1b]0;" + strings.Repeat("A", 3*maxSequence) + "\a", ""},
		"iTerm2":               {"\x1b]1337;Copy=:aGk=\a", ""},
		"kitty":                {"\x1b]5522;type=write\x1b\\\x1b_Ga=T,t=f;aGk=\x1b\\", ""},
		"leaving UTF-8":        {"\x1b%@", ""},
		"title report":         {"\x1b[21t", ""},
		"printer":              {"\x1b[5i", ""},
		"answerback":           {"\x05", ""},
	} {
		for _, size := range []int{1, 5, 1 << 20} {
			if got := filter("<"+c.in+">", size); got != "<"+c.want+">" {
				t.Errorf("%s, in pieces of %d: %q", name, size, got)
			}
		}
	}
}

func TestNoMixtureGetsThrough(t *testing.T) {
	parts := rapid.SampledFrom([]string{"\x1b", "\x1b]", "]", "52;", "0;", "0", "\a", "\\", "P", "[", "m", "\x00", "\x18", "\xc2", "\x9d", "é", "\n"})
	forbidden := regexp.MustCompile(`\x1b\]0*52|\x1b[^\[\]\\(]|[\x{80}-\x{9f}]`)
	testenv.Property(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(parts).Draw(t, "parts"), "")
		got := filter(text, len(text)+1)
		if !utf8.ValidString(got) || forbidden.MatchString(got) {
			t.Fatalf("%q gave %q", text, got)
		}
		if pieces := filter(text, rapid.IntRange(1, 4).Draw(t, "size")); pieces != got {
			t.Fatalf("%q gave %q whole and %q in pieces", text, got, pieces)
		}
	})
}

func TestAnsweredOutputAsksNothing(t *testing.T) {
	const drawing = "é\t\x1b[1;31mred\x1b[4:3m\x1b[m\x1b[2J\x1b[3;4H\x1b[?1049h\x1b)0\x0eq\x0f\x1b7\x1b]8;;file:///a?b\a\r\n"
	for printed, want := range map[string]string{
		drawing:                                 drawing,
		"a\x1b]52;c;eA==\ab\x1b]0;title\x1b\\c": "abc",
		"a\x1b[6n\x1b[c\x1b[18t\x1b[?1$p\x05b":  "ab",
		"a\x1b[?1;1S\x1b[?4m\x1b[>4;2m\x1b[?ub": "ab",
		"a\x1b]11;?\a\x1b]4;1;?\a\x1bZb":        "ab",
	} {
		f := Filter{Answered: true}
		if got := string(f.Append(nil, []byte(printed))); got != want {
			t.Errorf("%q became %q, want %q", printed, got, want)
		}
	}
}

func TestRestoreUndoesWhatWasLeftOn(t *testing.T) {
	for printed, want := range map[string]string{
		"\x1b[31mred":                   "",
		"\x1b[?1000h":                   resetModes,
		enterAltScreen + leaveAltScreen: resetModes,
		enterAltScreen:                  resetMargins + leaveAltScreen + resetModes,
	} {
		var terminal strings.Builder
		screen := Screen{Terminal: &terminal}
		for piece := range slices.Chunk([]byte(printed), 3) {
			if _, err := screen.Write(piece); err != nil {
				t.Fatal(err)
			}
		}
		if err := screen.Restore(); err != nil || terminal.String() != printed+want {
			t.Errorf("%q became %q (%v)", printed, terminal.String(), err)
		}
	}
}
