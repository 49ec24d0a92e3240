//go:build linux

package bench_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"
)

// peer holds the steps of one of the programs that we replace. Without -peer they are nil.
type peer struct{ list, read, run step }

func (t bare) peerCommand() *exec.Cmd {
	cmd := exec.CommandContext(t.b.Context(), "sh", "-c", "exec "+*peerCommand)
	cmd.Env, cmd.Dir = t.env.Vars, t.env.Workspace
	return cmd
}

// startPeer gives the peer a tmux of its own, where it finds the default socket.
func startPeer(b *testing.B, shell string) peer {
	if *peerCommand == "" {
		return peer{}
	}
	tmux := newBare(b)
	tmux.start(shell)
	tmux.run("true")
	s := serve(b, tmux.peerCommand())
	switch tools := string(s.lines.Request("tools/list", args{}).Result); {
	case strings.Contains(tools, `"execute-command"`):
		return peer{
			s.call("list-panes", args{"windowId": "@0"}, "%0"),
			s.call("capture-pane", args{"paneId": "%0", "lines": 0}, "content"),
			func() time.Duration {
				start := time.Now()
				id := s.result("execute-command", args{"paneId": "%0", "command": "true"}, "commandId")
				s.call("get-command-result", args{"commandId": id, "waitMs": 20000}, "completed")()
				return time.Since(start)
			},
		}
	case strings.Contains(tools, `"read_pane"`):
		return peer{
			s.call("list_panes", args{"all_panes": true}, "%0"),
			s.call("read_pane", args{"target": "%0", "lines": 0}, "text"),
			s.call("run_command", args{"target": "%0", "command": "true"}, "completed"),
		}
	case strings.Contains(tools, `"capture_since"`):
		return peer{
			s.call("list_panes", args{}, "%0"),
			s.call("capture_pane", args{"pane_id": "%0"}, "content"),
			s.call("run_command", args{"pane_id": "%0", "command": "true"}, `"exit_status":0`),
		}
	}
	b.Fatalf("%q has the tools of none of the three programs", *peerCommand)
	return peer{}
}
