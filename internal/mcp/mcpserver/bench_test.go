package mcpserver_test

import (
	"bytes"
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// BenchmarkCall times a call with typed arguments and a list of four panes as
// its result, in turns with a bare mcp-go server whose tool does nothing.
func BenchmarkCall(b *testing.B) {
	type pane struct {
		ID, Session, Window, Command, Cwd string
		Width, Height                     int
	}
	type listOut struct{ Panes []pane }
	f := newFixture()
	f.dialect.Tools = []mcpserver.Tool{tool("list", func(context.Context, textIn) (listOut, error) {
		return listOut{slices.Repeat([]pane{{"%1", "workspace", "@1", "bash", "/home/user/project", 120, 40}}, 4)}, nil
	})}
	ours := f.lines(b)

	r, w, _ := piped(b, func(ctx context.Context, in, out *os.File) error {
		s := server.NewMCPServer("bare", "1")
		s.AddTool(mcp.NewTool("list"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return mcp.NewToolResultText(""), nil
		})
		_ = server.NewStdioServer(s).Listen(ctx, in, out) // it ends with the context's error
		return nil
	})
	bare := e2e.NewLines(b, r, w)

	request := callLine(7, "list", `{"text":"panes"}`)
	var times [2][]time.Duration
	for b.Loop() {
		for i, l := range []*e2e.Lines{ours, bare} {
			start := time.Now()
			l.Send(request)
			reply := l.ReadLine()
			times[i] = append(times[i], time.Since(start))
			if !bytes.Contains(reply, []byte(`"content"`)) {
				b.Fatalf("reply = %s", reply)
			}
		}
	}
	e2e.ReportRatio(b, "mcp-go", times[0], times[1])
}
