//go:build linux

package docker

import (
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// The state directory is on another file system than the workspace, and each can fill up.
func TestUndoInAContainer(t *testing.T) {
	t.Parallel()
	box := start(t, dockertest.Image(t), dockertest.Workspace(t), "--tmpfs", "/small:size=2m,mode=1777", "--env", "TMUX_MCP_WORKSPACE=/small")
	wantTier(t, box, "landlock")
	run(box, "mkdir src; echo work >src/a; head -c 900000 /dev/urandom >big; ln -s big link; cksum big src/a >/tmp/sums").want(t, 0)
	removal := e2e.Call[struct {
		ID string `json:"command_id"`
	}](box, "run", e2e.Args{"command": "rm -r src big link"}).ID

	run(box, "head -c 1500000 /dev/zero >filler").want(t, 0)
	box.Fails("undo", e2e.Args{"command_id": removal}, "nothing was undone", "no space left")
	run(box, `test "$(ls -A)" = filler`).want(t, 0)
	box.OK("undo", nil)

	e2e.Contains(t, box.Exec("tmux-mcp", "undo"), removal, "A big")
	run(box, "cksum link src/a | sed s/link/big/ | cmp - /tmp/sums").want(t, 0)
}
