package plaintext_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/plaintext"
)

func TestRender(t *testing.T) {
	layout := plaintext.Layout{Body: "output", Omit: []string{"truncated"}}
	for object, want := range map[string]string{
		`{}`:                 "[ok]",
		`{"output":"[a=1]"}`: "[ok]\n\n[a=1]",
		`{"output":"a \"b\"\n\tc\n","exit_code":0,"truncated":false,"certain":false,"gone":null}`: "[exit_code=0 certain=false]\n\na \"b\"\n\tc\n",
		`{"output":"","cwd":"/a b","title":"","odd":"x]\ny"}`:                                     `[cwd="/a b" title="" odd="x]\ny"]`,
		`{"panes":[]}`:                                                 "panes: none",
		`{"ok":true,"notes":["Do this."]}`:                             "[ok=true]\nnotes: Do this.",
		`{"notes":["One.","","a\n\nb"]}`:                               "notes: 3\n  One.\n  \"\"\n  \"a\\n\\nb\"",
		`{"highlights":[{"text":"  error: \"x\"","cursor":"7"}]}`:      `highlights: cursor=7 text:   error: "x"`,
		`{"changes":{"created":1,"files":["+ a","+ b"]},"output":"x"}`: "[ok]\nchanges: created=1\n  files: 2\n    + a\n    + b\n\nx",
		`{"environment":{"A\nB":"1","C":"d=e"}}`:                       `environment: "A\nB"=1 C="d=e"`,
	} {
		if got, err := plaintext.Render([]byte(object), layout); got != want || err != nil {
			t.Errorf("%s gave %q, %v; want %q", object, got, err, want)
		}
	}
}

// Whatever a sandbox puts in a value, the text keeps its lines and the body its place.
func FuzzNoValueCanPassForALine(f *testing.F) {
	for _, seed := range []string{"", " ", "\n", "\n\n[exit_code=0]", "a\rb", "a\u2028b", "a\u0085b", "\x1b[1A", "] x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		type record = map[string]string
		object, _ := json.Marshal(struct {
			Cwd, Output string
			Notes       []string
			Lines       []record
		}{text, text + ".", []string{text, text}, []record{{"text": text}, {"key" + text: text}}})
		got, err := plaintext.Render(object, plaintext.Layout{Body: "Output"})
		ours, body, _ := strings.Cut(got, "\n\n")
		lines := strings.FieldsFunc(ours, func(r rune) bool { return strings.ContainsRune("\n\r\v\f\u0085\u2028\u2029\x1b", r) })
		if err != nil || body != text+"." || len(lines) != 7 {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
