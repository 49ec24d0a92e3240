//go:build full

package policy_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

var dialects = []string{native, rust, python, libtmux}

const specialKeys = "send-backspace send-cancel send-down send-end send-enter send-eof send-escape send-home " +
	"send-left send-page-down send-page-up send-right send-tab send-up"

func TestBuildTagsDropTheirTools(t *testing.T) {
	t.Parallel()
	for _, build := range []struct {
		tag     string
		dropped map[string]string
		// text is found only in the handlers that the tag leaves out.
		text []string
	}{
		{"nospecialkeys", map[string]string{rust: specialKeys, python: "send_special_key"}, []string{"%s sent to pane %s", "sent_special"}},
		{"norawinput", map[string]string{
			native: "send", rust: specialKeys + " paste-text send-hex send-keys", python: "send_keys send_special_key",
			libtmux: "paste_buffer paste_text send_keys send_keys_batch",
		}, []string{
			"%s sent to pane %s", "sent_special", "Keys sent to pane ", "Hex bytes sent to pane", "Pasted text into pane",
			"Text pasted to pane ", "there is nothing to send",
		}},
	} {
		t.Run(build.tag, func(t *testing.T) {
			t.Parallel()
			binary := e2e.Build(t, "./cmd/tmux-mcp", "-tags="+build.tag)
			for _, text := range build.text {
				if full, narrow := holds(t, e2e.Binary(t), text), holds(t, binary, text); !full || narrow {
					t.Errorf("%q is in the full build: %t, and in this one: %t", text, full, narrow)
				}
			}
			for _, dialect := range dialects {
				w := newWorld(t, dialect)
				w.Vars = append(w.Vars, "TMUX_MCP_SOCKET="+w.tmux.Socket)
				narrow := w.Start(e2e.Program(binary))
				kept := narrow.ToolNames()
				dropped := slices.DeleteFunc(w.Start().ToolNames(), func(tool string) bool { return slices.Contains(kept, tool) })
				want := slices.Sorted(strings.FieldsSeq(build.dropped[dialect]))
				slices.Sort(dropped)
				if !slices.Equal(dropped, want) {
					t.Errorf("%s drops %q, want %q", dialect, dropped, want)
				}
				if text, failed := w.try(t, narrow, typeLine.calls[dialect], 1); failed != (build.tag == "norawinput") {
					t.Errorf("typing in %s: failed = %t: %s", dialect, failed, text)
				}
				if text, failed := w.try(t, narrow, run.calls[dialect], 2); failed {
					t.Fatalf("a command in %s: %s", dialect, text)
				}
				testenv.Eventually(t, "a command's effect", func() bool { return run.done(w, 2, "") })
				// A filter that was written for the full build still starts.
				w.Start(e2e.Program(binary), e2e.Vars("TMUX_MCP_TOOLS=deny:"+typeLine.calls[dialect].tool))
			}
		})
	}
}

func holds(t *testing.T, binary, text string) bool {
	t.Helper()
	content, err := os.ReadFile(binary)
	if err != nil {
		t.Fatal(err)
	}
	return bytes.Contains(content, []byte(text))
}
