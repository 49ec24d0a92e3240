package attach

import (
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/tmux-mcp/tmux-mcp/internal/person/ask"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// FuzzLayOut checks that whatever the sandbox chooses, it controls no terminal, scrolls
// nothing off the screen, and cannot be allowed without being shown.
func FuzzLayOut(f *testing.F) {
	f.Add("/work/.mcp.json", "+x", "why", uint8(80), uint8(24))
	f.Add("/a\x1b[2J\n\u202eb", "+\r\u2028\x9b", "\x1b]0;t\a", uint8(40), uint8(16))
	f.Add(strings.Repeat("/世界", 300), "", "", uint8(80), uint8(24))
	f.Add("/a", strings.Repeat("+long ", 900), strings.Repeat("word ", 200), uint8(50), uint8(15))
	f.Fuzz(func(t *testing.T, what, detail, reason string, columns, lines uint8) {
		width, height := max(20, int(columns)), int(lines)
		o := openQuestion{armed: true}
		o.request.Kind, o.request.What, o.request.Detail, o.request.Reason = sandbox.FileRequest, what, []string{detail}, reason
		rows := o.layOut(width, height)
		var shown strings.Builder
		for _, row := range rows {
			row = strings.NewReplacer("\x1b[7m", "", "\x1b[1m", "", "\x1b[m", "").Replace(row)
			if strings.ContainsFunc(row, func(r rune) bool { return !unicode.IsPrint(r) }) || ansi.StringWidth(row) > width {
				t.Fatalf("in %d columns: %q", width, row)
			}
			shown.WriteString(row)
		}
		squeeze := func(text string) string { return strings.ReplaceAll(text, " ", "") }
		isWhole := len(rows) <= height && strings.Contains(squeeze(shown.String()), squeeze(ask.QuestionOf(o.request).Title))
		if mayAllow := o.options()[0].Choice == ask.Allow; mayAllow && !isWhole {
			t.Fatalf("in %d rows: %q", height, rows)
		}
	})
}
