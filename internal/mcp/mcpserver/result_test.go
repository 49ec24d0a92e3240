package mcpserver_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

type (
	row struct {
		Tags []string `json:"tags"`
	}
	record struct {
		row
		Code  *int           `json:"code"`
		Note  *string        `json:"note,omitempty"`
		Rows  []row          `json:"rows"`
		ByKey map[string]row `json:"by_key"`
		Only  []row          `json:"only,omitzero"`
	}
	failed struct {
		Status string `json:"status"`
	}
	cautious struct {
		Warnings []string `json:"warnings,omitempty"`
	}
)

func (failed) Shape(r *mcpserver.Result) { r.IsError = true }

func giving[Out any](value Out, err error) mcpserver.Tool {
	return tool("t", func(context.Context, none) (Out, error) { return value, err })
}

func TestEnvelopes(t *testing.T) {
	t.Parallel()
	var plain mcpserver.Envelope
	wrapped := mcpserver.Envelope{Wrap: true, WrapMeta: mcpserver.Meta{"wrapped": true}}
	stringified := mcpserver.Envelope{Wrap: true, Stringify: func(_ any, compact []byte) string { return string(compact) + "!" }}
	worded := mcpserver.Envelope{UnknownToolIsResult: true, Error: func(tool string, err error) (string, mcpserver.Meta) {
		_, unknown := errors.AsType[*mcpserver.UnknownToolError](err)
		return "Error executing " + tool, mcpserver.Meta{"unknown": unknown}
	}}
	const warning = `ignored unknown argument \"x\"; the tool takes no arguments`
	for name, c := range map[string]struct {
		envelope mcpserver.Envelope
		tool     mcpserver.Tool
		args     e2e.Args
		want     string
	}{
		"text":       {plain, giving("a\x00\xff", nil), nil, `{"content":[{"type":"text","text":"a��"}]}`},
		"empty text": {plain, giving("", nil), nil, `{"content":[{"type":"text","text":""}]}`},
		"record":     {plain, giving(&row{}, nil), nil, `{"content":[{"type":"text","text":"{\"tags\":[]}"}],"structuredContent":{"tags":[]}}`},
		"nil and nullable": {
			plain, giving(record{Rows: []row{{}}, ByKey: map[string]row{"k": {}}}, nil), nil,
			`"structuredContent":{"tags":[],"code":null,"rows":[{"tags":[]}],"by_key":{"k":{"tags":[]}}}}`,
		},
		"nil record":     {plain, giving[*row](nil, nil), nil, `returned a nil *mcpserver_test.row"}],"isError":true}`},
		"failed record":  {plain, giving(failed{"failed"}, nil), nil, `"structuredContent":{"status":"failed"},"isError":true}`},
		"warning":        {plain, giving(none{}, nil), e2e.Args{"x": 1}, `"structuredContent":{"warnings":["` + warning + `"]}}`},
		"merged warning": {plain, giving(cautious{[]string{"own"}}, nil), e2e.Args{"x": 1}, `"structuredContent":{"warnings":["` + warning + `","own"]}}`},
		"warned text":    {plain, giving("a", nil), e2e.Args{"x": 1}, `"text":"a"},{"type":"text","text":"warning: ` + warning + `"}]}`},
		"wrapped text":   {wrapped, giving("a", nil), nil, `{"content":[{"type":"text","text":"a"}],"structuredContent":{"result":"a"},"_meta":{"wrapped":true}}`},
		"wrapped list":   {wrapped, giving([]int{1}, nil), nil, `{"content":[{"type":"text","text":"[1]"}],"structuredContent":{"result":[1]},"_meta":{"wrapped":true}}`},
		"empty list":     {wrapped, giving[[]int](nil, nil), nil, `{"content":[],"structuredContent":{"result":[]},"_meta":{"wrapped":true}}`},
		"bare record":    {wrapped, giving(row{}, nil), nil, `"structuredContent":{"tags":[]}}`},
		"stringified":    {stringified, giving([]int{1}, nil), nil, `{"content":[{"type":"text","text":"[1]!"}],"structuredContent":{"result":"[1]!"}}`},
		"worded error":   {worded, giving("", errors.New("x")), nil, `"text":"Error executing t"}],"isError":true,"_meta":{"unknown":false}}`},
		"unknown tool":   {worded, tool("other", newFixture().wait), nil, `"text":"Error executing t"}],"isError":true,"_meta":{"unknown":true}}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture()
			f.dialect.Envelope, f.dialect.Tools = c.envelope, []mcpserver.Tool{c.tool}
			got := f.lines(t).Request("tools/call", e2e.Args{"name": "t", "arguments": c.args}).Result
			if !strings.HasSuffix(string(got), c.want) {
				t.Errorf("\n got %s\nwant %s", got, c.want)
			}
			// HTTP encodes through mcp-go, and must say the same.
			address, _ := f.listen(t, "http")
			overHTTP, _ := json.Marshal(e2e.Dial(t, f.transport(t, address)).Try("t", c.args))
			onStdio, _ := json.Marshal(f.client(t).Try("t", c.args))
			if string(overHTTP) != string(onStdio) {
				t.Errorf("\n HTTP %s\nstdio %s", overHTTP, onStdio)
			}
		})
	}
}

func TestAnyBytesComeBackAsCleanText(t *testing.T) {
	t.Parallel()
	f := newFixture()
	texts := make(chan string, 1)
	f.dialect.Tools = []mcpserver.Tool{tool("t", func(context.Context, none) (textOut, error) { return textOut{<-texts}, nil })}
	c := f.client(t)
	piece := rapid.SampledFrom([]string{"\x00", `\`, `\u0000`, "u0000", `"`, "\xff", "é", "\xc3", "\u2028", "\n", "<"})
	testenv.Property(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		texts <- text
		result := c.OK("t", nil)
		var structured, fromText textOut
		if err := errors.Join(result.Decode(&structured), json.Unmarshal([]byte(result.Text), &fromText)); err != nil {
			t.Fatal(err)
		}
		want := strings.ReplaceAll(string([]rune(text)), "\x00", string(utf8.RuneError))
		if structured.Text != want || fromText.Text != want {
			t.Fatalf("got %q and %q, want %q", structured.Text, fromText.Text, want)
		}
	})
}

func TestNestedCallsAreObserved(t *testing.T) {
	t.Parallel()
	f := newFixture()
	var calls []string
	f.dialect.Observe = func(_ context.Context, c mcpserver.Call) {
		calls = append(calls, fmt.Sprintf("%s %s %s %t", c.RequestID, c.Tool, c.Arguments, c.Err == nil))
	}
	f.dialect.Tools = append(f.dialect.Tools, tool("batch", func(ctx context.Context, _ none) (string, error) {
		echoed, _ := mcpserver.CallTool(ctx, "echo", json.RawMessage(`{"text":"in"}`))
		broken, _ := mcpserver.CallTool(ctx, "panic", nil)
		_, err := mcpserver.CallTool(ctx, "nope", nil)
		_, found := mcpserver.LookupTool(ctx, "echo")
		return fmt.Sprintln(echoed.Content[0].Text, broken.IsError, err != nil, found), nil
	}))
	l := f.lines(t)
	l.Send(callLine(`"r"`, "batch", `{}`))
	e2e.Contains(t, string(l.Next().Result), `{\"text\":\"in\"} true true true`)
	if want := []string{`r echo {"text":"in"} true`, "r panic  false", "r nope  false", "r batch {} true"}; !slices.Equal(calls, want) {
		t.Errorf("observed %q", calls)
	}
}

func TestCheckFindsBadDeclarations(t *testing.T) {
	t.Parallel()
	type (
		tree struct {
			Children []tree `json:"children"`
		}
		badDefault struct {
			N int `json:"n" default:"1.5"`
		}
	)
	withDefaults := giving("", nil)
	withDefaults.Defaults = map[string]string{"absent": "1"}
	for want, tools := range map[string][]mcpserver.Tool{
		"declared twice":             {giving("", nil), giving("", nil)},
		"is recursive":               {giving(tree{}, nil)},
		"needs Envelope.Wrap":        {giving([]int{}, nil)},
		"made by Typed":              {{Name: "t"}},
		"no such argument":           {withDefaults},
		"default must be an integer": {tool("t", func(context.Context, badDefault) (string, error) { return "", nil })},
	} {
		if err := (mcpserver.Dialect{Tools: tools}).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Check = %v, want %q", err, want)
		}
	}
}
