package mcpserver_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func callLine(id any, name, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, name, arguments)
}

func TestBadInputIsAnsweredAndSurvived(t *testing.T) {
	t.Parallel()
	f := newFixture()
	f.options.MaxMessage = 100_000
	f.listErr.Store(new(errors.New("tmux is down")))
	l := f.lines(t)
	big := `{"text":"` + strings.Repeat("x", 300_000) + `","id":99}`
	for _, c := range []struct {
		line, id string
		code     int
		part     string
	}{
		{`{"jsonrpc":"2.0",`, "", -32700, "not valid JSON at byte 17"},
		{"Content-Length: 40\r", "", -32700, "each line"},
		{"\xff\x00", "", -32700, "not valid JSON"},
		{`[` + callLine(1, "echo", `{}`) + `]`, "", -32600, "no batches"},
		{`{}`, "", -32600, "version"},
		{`{"jsonrpc":"2.0","id":{},"method":"ping"}`, "", -32600, "id"},
		{`{"jsonrpc":"2.0","id":null,"method":"tools/call"}`, "", -32600, "id"},
		{`{"jsonrpc":"1.0","id":1,"method":"tools/call","params":{"name":"fail"}}`, "1", -32600, "version"},
		{`{"jsonrpc":"2.0","id":2,"method":"nope"}`, "2", -32601, "nope"},
		{`{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":7}}`, "3", -32602, "name"},
		{`{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"fail","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}`, "4", -32602, "clientCapabilities"},
		{`{"jsonrpc":"2.0","id":5,"method":"resources/list"}`, "5", -32603, "tmux is down"},
		{`{"jsonrpc":"2.0","id":6,"method":"resources/subscribe","params":{"uri":"job://all"}}`, "6", -32602, "unsupported resource URI"},
		{`{"jsonrpc":"2.0","id":7,"method":"resources/subscribe","params":{"uri":"job://one/gone"}}`, "7", -32602, "unknown job"},
		{callLine(`"first"`, "echo", big), `"first"`, -32600, "the limit is 100000"},
		{`{"method":"tools/call","params":{"arguments":` + big + `},"jsonrpc":"2.0","id":8}`, "8", -32600, "the limit is 100000"},
		{`{"method":"tools/call","params":{"arguments":` + big + `}}`, "", -32600, "the limit is 100000"},
	} {
		l.Send(c.line)
		m := l.Next()
		if m.Error == nil || string(m.ID) != c.id || m.Error.Code != c.code || !strings.Contains(m.Error.Message, c.part) {
			t.Errorf("%.80s: id %s, error %+v", c.line, m.ID, m.Error)
		}
	}
	l.Send("\n \r\n\uFEFF" + callLine("12345678901234567890", "echo", `{"text":"alive"}`) + "\r")
	if m := l.Next(); string(m.ID) != "12345678901234567890" || !strings.Contains(string(m.Result), "alive") {
		t.Errorf("afterwards: %s %s", m.ID, m.Result)
	}
}

func TestMessageOfExactlyTheLimit(t *testing.T) {
	t.Parallel()
	line := callLine(1, "echo", `{"text":"`+strings.Repeat("x", 70_000)+`"}`)
	for over, refused := range []bool{false, true} {
		f := newFixture()
		f.options.MaxMessage = int64(len(line) - over)
		l := f.lines(t)
		l.Send(line + "\r")
		if m := l.Next(); (m.Error != nil) != refused {
			t.Errorf("%d over the limit: %+v", over, m.Error)
		}
	}
}

func TestClosedInputStillGetsAnswers(t *testing.T) {
	t.Parallel()
	f := newFixture()
	f.options.Grace = testenv.Patience
	r, w, server := f.pipes(t)
	fmt.Fprint(w, callLine(1, "wait", `{}`)+"\n"+callLine(2, "echo", `{"text":"no newline"}`))
	w.Close()
	l := e2e.NewLines(t, r, w)
	e2e.Contains(t, string(l.Next().Result), "no newline")
	close(f.release)
	e2e.Contains(t, string(l.Next().Result), "released")
	if rest := l.ReadLine(); rest != nil {
		t.Errorf("then came %s", rest)
	}
	<-server.done
}

func TestWaitsDoNotKeepTheServerAlive(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"closed input", "signal", "signal after closed input"} {
		f := newFixture()
		f.options.Grace = time.Hour
		if how == "closed input" {
			f.options.Grace = time.Millisecond
		}
		r, w, server := f.pipes(t)
		l := e2e.NewLines(t, r, w)
		l.Send(callLine(1, "wait", `{}`))
		await(t, "waiting", &f.waiting, 1)
		if strings.Contains(how, "closed input") {
			w.Close()
		}
		if strings.Contains(how, "signal") {
			_ = server.stop()
		}
		e2e.Contains(t, string(l.Next().Result), "is stopping", `"isError":true`)
		if rest := l.ReadLine(); rest != nil {
			t.Errorf("%s: then came %s", how, rest)
		}
	}
}

func TestCancelRightBehindItsRequest(t *testing.T) {
	t.Parallel()
	f := newFixture()
	l := f.lines(t)
	for id := range 50 {
		l.Send(callLine(100+id, "wait", `{}`) + fmt.Sprintf("\n"+`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, 100+id))
	}
	await(t, "cancelled", &f.cancelled, 50)
	if m := l.Request("ping", nil); string(m.ID) != "1" {
		t.Errorf("a cancelled request was answered: %s", m.ID)
	}
}

func TestInOrderCallsQueueInTheOrderSent(t *testing.T) {
	t.Parallel()
	f := newFixture()
	var mu sync.Mutex
	var got, want []string
	enqueue := tool("enqueue", func(ctx context.Context, in textIn) (string, error) {
		mu.Lock()
		got = append(got, in.Text)
		mu.Unlock()
		mcpserver.Queued(ctx)
		return f.wait(ctx, none{})
	})
	enqueue.InOrder = true
	f.dialect.Tools = append(f.dialect.Tools, enqueue)
	l := f.lines(t)
	var burst []string
	for i := range 200 {
		want = append(want, fmt.Sprint(i))
		burst = append(burst, callLine(i, "enqueue", fmt.Sprintf(`{"text":%d}`, i)))
	}
	l.Send(strings.Join(burst, "\n"))
	await(t, "waiting", &f.waiting, 200)
	if !slices.Equal(got, want) {
		t.Errorf("order = %v", got)
	}
}

func TestListenAcknowledgesBeforeAnyUpdate(t *testing.T) {
	t.Parallel()
	f := newFixture()
	f.finish()
	l := f.lines(t)
	l.Send(`{"jsonrpc":"2.0","id":"s","method":"subscriptions/listen","params":{"notifications":{"resourceSubscriptions":["job://one/1","job://one/gone"]},` +
		`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`)
	const tag = `"io.modelcontextprotocol/subscriptionId":"s"`
	e2e.Contains(t, string(l.Next().Params), tag, `"resourceSubscriptions":["job://one/1"]`)
	e2e.Contains(t, string(l.Next().Params), tag, `"uri":"job://one/1"`)
}

func TestLogWarningHonoursTheLevel(t *testing.T) {
	t.Parallel()
	f := newFixture()
	f.dialect.Logging = true
	f.dialect.Tools = append(f.dialect.Tools, tool("warn", func(ctx context.Context, _ none) (string, error) {
		mcpserver.LogWarning(ctx, "history is nearly full")
		return "done", nil
	}))
	l := f.lines(t)
	l.Initialize()
	l.Send(callLine(10, "warn", `{}`))
	e2e.Contains(t, string(l.Next().Params), `"level":"warning"`, "nearly full")
	l.Next()
	l.Request("logging/setLevel", e2e.Args{"level": "error"})
	l.Send(callLine(11, "warn", `{}`))
	if m := l.Next(); m.Method != "" {
		t.Errorf("got %s above its level", m.Method)
	}
}

// FuzzStream holds that any input gets only JSON back, and never ends the server.
func FuzzStream(f *testing.F) {
	f.Add(callLine(1, "echo", `{"text":"a"}`))
	f.Add(callLine(`"\u0000"`, "echo", `"{\"text\":1}"`))
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"job://secret/%?%"}}`)
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","uri":5,"requestId":[]}}`)
	f.Add(`{"params":"` + strings.Repeat("x", 600) + `","id":3}`)
	f.Fuzz(func(t *testing.T, input string) {
		fixture := newFixture()
		fixture.options.MaxMessage, fixture.options.Grace = 512, testenv.Patience
		close(fixture.release)
		var out strings.Builder
		in := strings.NewReader(input + "\n" + callLine(`"the last"`, "echo", `{"text":"alive"}`))
		if err := mcpserver.New(fixture.dialect, fixture.options).ServeStream(t.Context(), in, &out); err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(out.String()) {
			if !json.Valid([]byte(line)) {
				t.Errorf("not JSON: %q", line)
			}
		}
		e2e.Contains(t, out.String(), `"the last"`)
	})
}

func TestTooManyRequestsAreRefused(t *testing.T) {
	t.Parallel()
	r, w, _ := newFixture().pipes(t)
	defer r.Close()
	l := e2e.NewLines(t, r, w)
	for id := range 1025 {
		l.Send(callLine(id, "wait", `{}`))
	}
	if m := l.Next(); string(m.ID) != "1024" || m.Error == nil {
		t.Errorf("id %s: %+v", m.ID, m.Error)
	}
}
