package mcpserver_test

import (
	"bytes"
	"context"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// largeText is more than a socket buffers, and than the backlog keeps in memory.
var largeText = strings.Repeat("12345é", 700_000)

func (f *fixture) addLargeTool(t *testing.T) (asked, built *atomic.Int32) {
	asked, built = new(atomic.Int32), new(atomic.Int32)
	f.options.TempDir = t.TempDir()
	f.dialect.Tools = append(f.dialect.Tools, tool("large", func(ctx context.Context, _ none) (string, error) {
		asked.Add(1)
		if err := mcpserver.ReserveResult(ctx, int64(len(largeText))); err != nil {
			return "", err
		}
		built.Add(1)
		return largeText, nil
	}))
	return asked, built
}

func TestStalledClientHoldsOneLargeResultAndBlocksNobody(t *testing.T) {
	t.Parallel()
	f := newFixture()
	asked, built := f.addLargeTool(t)
	address, _ := f.listen(t, "unix")
	dial := func() *e2e.Lines {
		conn, err := net.Dial("unix", address.Socket())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return e2e.NewLines(t, conn, conn)
	}
	readWhole := func(l *e2e.Lines) {
		t.Helper()
		if line := l.ReadLine(); !bytes.HasSuffix(line, []byte(`"text":"`+largeText+"\"}]}}\n")) {
			t.Errorf("got %d bytes: %.200s", len(line), line)
		}
	}
	stalled, other := dial(), dial()
	for id := range 3 {
		stalled.Send(callLine(id, "large", `{}`))
	}
	await(t, "asked", asked, 3)
	await(t, "built", built, 1)
	other.Send(callLine(1, "large", `{}`))
	readWhole(other)
	e2e.Equal(t, "results built", built.Load(), 2)
	for range 3 {
		readWhole(stalled)
	}
	if left, err := os.ReadDir(f.options.TempDir); err != nil || len(left) > 0 {
		t.Errorf("files left: %v, %v", left, err)
	}
}

func TestReplyThatCannotBeStoredIsAnError(t *testing.T) {
	t.Parallel()
	f := newFixture()
	f.addLargeTool(t)
	f.options.TempDir += "/missing"
	l := f.lines(t)
	for range 2 {
		m := l.Request("tools/call", e2e.Args{"name": "large"})
		if m.Error == nil || !strings.Contains(m.Error.Message, "was carried out") {
			t.Errorf("error = %+v", m.Error)
		}
	}
}
