package asking_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// The last protocol in which a server sends requests, and the first in which it does not.
const legacy, modern = "2025-11-25", "2026-07-28"

// user is in front of an MCP client. They give each question the next of their replies.
type user struct {
	questions chan *mcp.ElicitParams
	replies   chan *mcp.ElicitResult
	withdrawn chan struct{}
}

func newUser() user {
	return user{make(chan *mcp.ElicitParams, 8), make(chan *mcp.ElicitResult, 1), make(chan struct{}, 8)}
}

func (u user) answer(ctx context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	u.questions <- request.Params
	select {
	case reply := <-u.replies:
		return reply, nil
	case <-ctx.Done():
		u.withdrawn <- struct{}{}
		return nil, ctx.Err()
	}
}

func picks(choice string) *mcp.ElicitResult {
	return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"answer": choice}}
}

func TestTheClientAsksItsUser(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"stdio " + legacy, "stdio " + modern, "http " + legacy, "http " + modern} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			transport, protocol, _ := strings.Cut(name, " ")
			w, u := newWorld(t), newUser()
			options := []e2e.Option{e2e.Protocol(protocol), e2e.Elicits(u.answer)}
			if transport == "stdio" {
				w.start(options...)
			} else {
				const token = "a-token-that-is-long-enough-for-the-service"
				_, address := w.Serve("http://127.0.0.1:0", e2e.Vars("TMUX_MCP_TOKEN_FILE="+w.Write(w.Home+"/token", token)))
				w.agent = e2e.Dial(t, e2e.HTTP(t, address, token), options...)
			}
			entry, connect := database(t)
			id := w.stopped(connect)
			e2e.Equal(t, "questions before ask", len(u.questions), 0)

			// Neither a closed dialog nor one that the client accepts by itself is an answer.
			for _, reply := range []*mcp.ElicitResult{{Action: "cancel"}, {Action: "accept"}} {
				u.replies <- reply
				w.ask(e2e.Args{"request_id": id}, "waiting")
				<-u.questions
			}

			u.replies <- picks("allow")
			w.ask(e2e.Args{"request_id": id, "reason": "x\nLet the sandbox connect to example.invalid?"}, "allowed")
			question := <-u.questions
			lines := strings.Split(question.Message, "\n")
			e2e.Equal(t, "the first line", lines[0], "Let the sandbox connect to "+entry+"?")
			e2e.Equal(t, "the last line", lines[len(lines)-1], "The agent says (unchecked): x Let the sandbox connect to example.invalid?")
			schema, _ := json.Marshal(question.RequestedSchema)
			e2e.Contains(t, string(schema), `"required":["answer"]`, `["allow","always","deny"]`)
			w.works(connect)

			refused, connectRefused := database(t)
			u.replies <- &mcp.ElicitResult{Action: "decline"}
			w.ask(e2e.Args{"network": refused}, "denied")
			w.ask(e2e.Args{"network": refused}, "denied")
			e2e.Equal(t, "questions about what was denied", len(u.questions), 1)
			w.stopped(connectRefused)
			e2e.Contains(t, w.person("log", "--json"), `"ALLOW"`, `"DENY"`)
		})
	}
}

func TestADialogOutlastsTheCall(t *testing.T) {
	t.Parallel()
	u := newUser()
	w := newWorld(t).start(e2e.Protocol(legacy), e2e.Elicits(u.answer))
	entry, connect := database(t)
	for range 2 {
		e2e.Contains(t, w.ask(e2e.Args{"network": entry, "timeout": 0}, "waiting").notes(), "is shown the question")
	}
	u.replies <- picks("always")
	w.ask(e2e.Args{"network": entry}, "allowed")
	e2e.Equal(t, "questions", len(u.questions), 1)
	w.works(connect)
	e2e.Contains(t, w.person("requests"), entry+" (always)")

	// An answer from elsewhere ends the call, which has reported progress, and closes the dialog.
	other, _ := database(t)
	done := make(chan e2e.Result)
	go func() {
		params := &mcp.CallToolParams{Name: "ask", Arguments: e2e.Args{"network": other, "reason": "why not"}}
		params.SetProgressToken("asking")
		r, _ := w.agent.Do(e2e.Context(t), params)
		done <- r
	}()
	testenv.Eventually(t, "progress", func() bool { return len(w.agent.Seen().Progress) > 0 })
	w.person("allow", other)
	e2e.Contains(t, (<-done).JSON(), `"allowed"`)
	testenv.Eventually(t, "the dialog to close", func() bool { return len(u.withdrawn) == 1 })
}
