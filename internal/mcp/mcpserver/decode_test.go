package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

type paneID struct{ text string }

func (p *paneID) UnmarshalText(text []byte) error {
	switch p.text = string(text); {
	case strings.HasPrefix(p.text, "%"):
		return nil
	case strings.HasPrefix(p.text, "@"):
		return errors.New("unquoted " + p.text)
	}
	return fmt.Errorf("%q is not a pane id", text)
}

type (
	common struct {
		Server string `json:"server" desc:"Where."`
	}
	anchor struct {
		Offset uint8 `json:"offset" alias:"off" required:"true"`
		Enter  bool  `json:"enter" default:"true"`
	}
	everything struct {
		common
		Lines   int               `json:"lines" default:"200" min:"1"`
		Limit   *int              `json:"limit" default:"500" nullable:"true"`
		Big     int64             `json:"big"`
		Timeout *float64          `json:"timeout" max:"60"`
		Force   bool              `json:"force"`
		Format  string            `json:"format" enum:"text,ansi" default:"text"`
		Keys    []string          `json:"keys" max:"3"`
		Env     map[string]string `json:"env"`
		Pane    paneID            `json:"pane"`
		Anchors []anchor          `json:"anchors"`
		Raw     json.RawMessage   `json:"raw"`
	}
)

func decodeEverything(t testing.TB, raw string, rules ArgumentRules) (got *everything, warning string, err error) {
	args, err := newArguments(reflect.TypeFor[everything](), nil)
	if err != nil {
		t.Fatal(err)
	}
	in, warning, err := decodeArguments(args, reflect.TypeFor[everything](), json.RawMessage(raw), rules)
	got, _ = in.(*everything)
	return got, warning, err
}

func TestLenientArguments(t *testing.T) {
	t.Parallel()
	for raw, change := range map[string]func(*everything){
		``:     func(*everything) {},
		`null`: func(*everything) {},
		`{"lines":null,"keys":null,"format":"","pane":"","timeout":"","env":""}`: func(*everything) {},

		`{"lines":" 50 "}`:                   func(e *everything) { e.Lines = 50 },
		`{"lines":5.0}`:                      func(e *everything) { e.Lines = 5 },
		`"{\"lines\":7}"`:                    func(e *everything) { e.Lines = 7 },
		`{"big":9007199254740993}`:           func(e *everything) { e.Big = 9007199254740993 },
		`{"limit":null}`:                     func(e *everything) { e.Limit = nil },
		`{"timeout":"0"}`:                    func(e *everything) { e.Timeout = new(0.0) },
		`{"force":"True"}`:                   func(e *everything) { e.Force = true },
		`{"format":" ANSI"}`:                 func(e *everything) { e.Format = "ansi" },
		`{"server":12}`:                      func(e *everything) { e.Server = "12" },
		`{"server":"[1] \u00e9"}`:            func(e *everything) { e.Server = "[1] é" },
		`{"keys":"[\"Up\", \"Enter\"]"}`:     func(e *everything) { e.Keys = []string{"Up", "Enter"} },
		`{"keys":"["}`:                       func(e *everything) { e.Keys = []string{"["} },
		`{"keys":["",1]}`:                    func(e *everything) { e.Keys = []string{"", "1"} },
		`{"env":"{\"A\":\"b\"}"}`:            func(e *everything) { e.Env = map[string]string{"A": "b"} },
		`{"pane":"%3"}`:                      func(e *everything) { e.Pane = paneID{"%3"} },
		`{"anchors":[{"off":"4"}]}`:          func(e *everything) { e.Anchors = []anchor{{4, true}} },
		`{"raw":"{\"a\":[1]}"}`:              func(e *everything) { e.Raw = json.RawMessage(`{"a":[1]}`) },
		`{ "lines" : 3 , "keys" : [ "a" ] }`: func(e *everything) { e.Lines, e.Keys = 3, []string{"a"} },
	} {
		want := &everything{Lines: 200, Limit: new(500), Format: "text"}
		change(want)
		if got, warning, err := decodeEverything(t, raw, ArgumentRules{}); err != nil || warning != "" || !reflect.DeepEqual(got, want) {
			t.Errorf("%s = %+v, %q, %v", raw, got, warning, err)
		}
	}
}

func TestBadArgumentsAreNamedAndTheirValuesAreNot(t *testing.T) {
	t.Parallel()
	for raw, want := range map[string]string{
		`["s3cret"]`:                    `"arguments" must be an object`,
		`{"lines":"s3cret"}`:            `"lines" must be an integer`,
		`{"lines":1.5}`:                 `"lines" must be an integer`,
		`{"lines":0}`:                   `"lines" must be at least 1`,
		`{"big":1e30}`:                  `"big" is out of range`,
		`{"timeout":"NaN"}`:             `"timeout" must be a number`,
		`{"timeout":61}`:                `"timeout" must be at most 60`,
		`{"force":"s3cret"}`:            `"force" must be true or false`,
		`{"format":"s3cret"}`:           `"format" must be one of text, ansi`,
		`{"server":{"a":"s3cret"}}`:     `"server" must be a string`,
		`{"keys":["a",null]}`:           `"keys[1]" must be a string`,
		`{"keys":[1,2,3,4]}`:            `"keys" must have a length of at most 3`,
		`{"keys":{}}`:                   `"keys" must be an array`,
		`{"env":{"A":["s3cret"]}}`:      `"env.A" must be a string`,
		`{"pane":"s3cret"}`:             `"pane" is not valid: the value is not a pane id`,
		`{"pane":"@s3cret"}`:            `"pane" is not valid`,
		`{"anchors":[{}]}`:              `"anchors[0].offset" is required`,
		`{"anchors":[{"offset":-1}]}`:   `"anchors[0].offset" must be at least 0`,
		`{"anchors":[{"offset":256}]}`:  `"anchors[0].offset" is out of range`,
		`{"raw":"s3cret"}`:              `"raw" must be an object`,
		`{"lines":"s3cret","force":[]}`: `"lines" must be an integer; argument "force" must be true or false`,
	} {
		if _, _, err := decodeEverything(t, raw, ArgumentRules{}); err == nil || err.Error() != "argument "+want {
			t.Errorf("%s: %v, want %s", raw, err, want)
		}
	}
	if _, _, err := decodeEverything(t, `{"server":1}`, ArgumentRules{StrictStrings: true}); err == nil {
		t.Error("strict strings took a number")
	}
}

func TestUnknownArguments(t *testing.T) {
	t.Parallel()
	const raw = `{"line":"s3cret","anchors":[{"offset":1,"x":1}]}`
	_, warning, err := decodeEverything(t, raw, ArgumentRules{})
	if want := `ignored unknown argument "anchors[0].x", "line"; the valid arguments are server, lines, `; err != nil || !strings.HasPrefix(warning, want) {
		t.Errorf("warn: %q, %v", warning, err)
	}
	if _, warning, err := decodeEverything(t, raw, ArgumentRules{Unknown: IgnoreUnknown}); warning != "" || err != nil {
		t.Errorf("ignore: %q, %v", warning, err)
	}
	_, _, err = decodeEverything(t, raw, ArgumentRules{Unknown: RefuseUnknown})
	e2e.Contains(t, fmt.Sprint(err), `"anchors[0].x" is unknown`, `"line" is unknown; the valid arguments are server, lines, `)
}

func TestStringifiedValuesDecodeAlike(t *testing.T) {
	t.Parallel()
	testenv.Property(t, func(r *rapid.T) {
		proper := map[string]any{
			"big":     rapid.Int64().Draw(r, "big"),
			"timeout": rapid.Float64Range(-1e9, 60).Draw(r, "timeout"),
			"force":   rapid.Bool().Draw(r, "force"),
			"keys":    rapid.SliceOfN(rapid.String(), 0, 3).Draw(r, "keys"),
			"env":     rapid.MapOf(rapid.String(), rapid.String()).Draw(r, "env"),
		}
		encode := func(v any) string {
			text, _ := json.Marshal(v)
			return string(text)
		}
		stringified := map[string]string{}
		for name, value := range proper {
			stringified[name] = encode(value)
		}
		want := &everything{Lines: 200, Limit: new(500), Format: "text"}
		if err := json.Unmarshal([]byte(encode(proper)), want); err != nil {
			r.Fatal(err)
		}
		for _, raw := range []string{encode(proper), encode(stringified)} {
			if got, _, err := decodeEverything(t, raw, ArgumentRules{}); err != nil || !reflect.DeepEqual(got, want) {
				r.Fatalf("%s = %+v, %v", raw, got, err)
			}
		}
	})
}

func FuzzArguments(f *testing.F) {
	f.Add(`{"lines":"5","keys":"[\"a\"]","env":{"a":1},"anchors":"[{\"off\":1}]","raw":" {}","pane":"%1"}`)
	f.Add(`"{"`)
	f.Fuzz(func(t *testing.T, raw string) {
		got, _, err := decodeEverything(t, raw, ArgumentRules{})
		if err != nil {
			return
		}
		knownFormat := got.Format == "text" || got.Format == "ansi"
		valid := got.Lines >= 1 && len(got.Keys) <= 3 && knownFormat
		if !valid {
			t.Errorf("%s broke a constraint: %+v", raw, got)
		}
	})
}

func TestSchemasAndReference(t *testing.T) {
	t.Parallel()
	type result struct {
		Code  *int      `json:"code"`
		Note  *string   `json:"note,omitempty"`
		Panes []common  `json:"panes"`
		Value any       `json:"value"`
		Pane  *struct{} `json:"-"`
	}
	d := Dialect{Tools: []Tool{{
		Name: "all", Title: "All", Description: "Takes everything.", Hints: ReadOnly | Idempotent,
		Meta:     Meta{"anthropic/alwaysLoad": true},
		Defaults: map[string]string{"force": "true"},
		Handler:  Typed(func(context.Context, everything) (result, error) { return result{}, nil }),
	}}}
	listing, err := json.MarshalIndent(New(d, Options{}).listTools(), "", "  ")
	reference, errReference := d.Reference()
	if err := errors.Join(err, errReference); err != nil {
		t.Fatal(err)
	}
	e2e.Snapshot(t, "testdata/tools.json", string(listing)+"\n")
	e2e.Snapshot(t, "testdata/reference.md", reference)
}
