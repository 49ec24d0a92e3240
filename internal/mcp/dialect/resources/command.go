package resources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// maxOutput is how much output a snapshot holds. Past it the middle is left out.
const maxOutput = 2 << 20

// CommandURI returns the URI of a command's result.
func CommandURI(id tracking.ID) string { return "tmux://command/" + string(id) + "/result" }

// Status is a command's state, and whether it succeeded.
type Status string

// The statuses.
const (
	Queued        Status = "queued"
	Running       Status = "running"
	Completed     Status = "completed"
	Failed        Status = "failed"
	Cancelled     Status = "cancelled"
	TrackingError Status = "tracking_error"
)

// StatusOf converts a command's status. An exit code, if there is one, decides it.
func StatusOf(cmd core.Command) Status {
	switch {
	case cmd.Status == tracking.Queued:
		return Queued
	case !cmd.Status.Final():
		return Running
	case cmd.ExitCode != nil && *cmd.ExitCode == 0:
		return Completed
	case cmd.ExitCode != nil:
		return Failed
	case cmd.Status == tracking.Cancelled:
		return Cancelled
	}
	return TrackingError
}

// Snapshot is a command at one moment.
type Snapshot struct {
	CommandID       tracking.ID    `json:"commandId"`
	ResourceURI     string         `json:"resourceUri"`
	Status          Status         `json:"status"`
	ExitCode        *int           `json:"exitCode,omitempty"`
	Command         string         `json:"command"`
	Pane            tmuxsvc.PaneID `json:"paneId"`
	Socket          string         `json:"socket,omitempty"`
	Output          *string        `json:"output,omitempty"`
	OutputTruncated bool           `json:"outputTruncated"`
	ElapsedMS       int64          `json:"elapsedMs"`
	Reason          string         `json:"reason,omitempty"`
	WaitTimedOut    bool           `json:"waitTimedOut,omitempty"`
	SchemaVersion   int            `json:"schemaVersion"`
}

const socketLabel = "socket "

// SocketLabel returns a command label that records the caller's socket. Snapshots
// report that socket even if a sandbox was used in its place.
func SocketLabel(socket string) string { return socketLabel + socket }

// SnapshotOf converts a command, and reads its output.
func SnapshotOf(ctx context.Context, c *core.Core, cmd core.Command) (Snapshot, error) {
	s := Snapshot{
		CommandID: cmd.ID, ResourceURI: CommandURI(cmd.ID), Status: StatusOf(cmd), ExitCode: cmd.ExitCode,
		Command: cmd.Text, Pane: cmd.Pane, Socket: cmd.Server.Socket(), OutputTruncated: true,
		ElapsedMS: cmd.Duration().Milliseconds(), Reason: cmd.Reason, SchemaVersion: 1,
	}
	if given, ok := strings.CutPrefix(cmd.Label, socketLabel); ok {
		s.Socket = cmp.Or(given, s.Socket)
	}
	if s.Status == Queued {
		s.ElapsedMS = time.Since(cmd.Submitted).Milliseconds()
	}
	if cmd.Untracked {
		s.Output = new("Tracking disabled for raw_mode or no_enter commands")
	}
	if cmd.Untracked || s.Status == Queued {
		return s, nil
	}
	out, err := c.Commands.Output(cmd)
	if err != nil {
		return s, err
	}
	defer out.Close()
	if err := mcpserver.ReserveResult(ctx, out.Size()); err != nil {
		return s, err
	}
	excerpt, err := out.Excerpt(maxOutput)
	s.Output, s.OutputTruncated = new(strings.TrimSpace(excerpt.Text)), excerpt.Truncated || out.Dropped() > 0
	return s, err
}

func (p provider) commandResult(ctx context.Context, v mcpserver.Variables) (Snapshot, error) {
	cmd, err := p.core.Commands.Wait(ctx, tracking.ID(v["commandId"]), tracking.WaitOptions{})
	if err != nil {
		return Snapshot{}, err
	}
	return SnapshotOf(ctx, p.core, cmd)
}

func (p provider) watchCommand(ctx context.Context, v mcpserver.Variables, changed func()) error {
	id := tracking.ID(v["commandId"])
	err := p.core.Commands.Watch(ctx, id, changed)
	if errors.Is(err, tracking.ErrUnknown) {
		return fmt.Errorf("unknown command resource: %.100s", CommandURI(id))
	}
	return err
}
