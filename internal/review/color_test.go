package review

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
)

func cleaned(raw []byte) string {
	var text bytes.Buffer
	cleaner := termtext.NewCleaner(&text, 80, 24)
	_, _ = cleaner.Write(raw)
	_ = cleaner.Flush()
	return text.String()
}

func TestColorize(t *testing.T) {
	for raw, want := range map[string]string{
		"plain\r\n":                                   "plain\n",
		"a \x1b[31mred\r\nstill\x1b[m b\r\n":          "a [color:#d64545;|red\nstill] b\n",
		"10%\r\x1b[K\x1b[1;32mdone\x1b[0m\r\n":        "[color:#2fb344;font-weight:700;|done\n]",
		"\x1b[31mx\x1b[m\r\n\x1b[38;2;9;200;9mx":      "[color:#d64545;|x\n][color:#09c809;|x]",
		"\x1b]8;;http://a\x1b\\\x1b[4mlink\x1b]8;;\a": "[text-decoration:underline;|link]",
		// Text is never hidden, and what was redrawn keeps its text.
		"\x1b[8;30msecret":       "secret",
		"\x1b[37;47msecret":      "[color:#121212;background:#d0d0d0;|secret]",
		"\x1b[31mwrong\b\b\bite": "write",
	} {
		var got strings.Builder
		for _, s := range colorize(cleaned([]byte(raw)), []byte(raw)) {
			if s.Style != "" {
				s.Text = "[" + string(s.Style) + "|" + s.Text + "]"
			}
			got.WriteString(s.Text)
		}
		if got.String() != want {
			t.Errorf("%q: got %q, want %q", raw, got.String(), want)
		}
	}
}

func FuzzColorize(f *testing.F) {
	f.Add([]byte("a\x1b[38;5;1;48:2::1:2:3m<b>\r\n\x1b[" + strings.Repeat("1;", 99) + "m\x1b]0;t\a\xff\u202e"))
	harmless := regexp.MustCompile(`^([a-z-]+:#?[a-z0-9-]+;)*$`)
	f.Fuzz(func(t *testing.T, raw []byte) {
		output := cleaned(raw)
		var text strings.Builder
		for _, s := range colorize(output, raw) {
			text.WriteString(s.Text)
			if !harmless.MatchString(string(s.Style)) {
				t.Errorf("the style %q", s.Style)
			}
		}
		if text.String() != termtext.Visible(output) {
			t.Errorf("%q became %q", output, text.String())
		}
	})
}

func TestADiffsContentCannotPassForItsStructure(t *testing.T) {
	var got []string
	for _, s := range diffSpans("# 1 modified\ndiff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n--- x\n+++ y\n+diff z\n # same\n") {
		got = append(got, string(s.Class))
	}
	if want := "comment file header hunk del add ctx"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
