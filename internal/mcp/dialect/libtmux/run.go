package libtmux

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

func (d *libtmux) runTools() []mcpserver.Tool {
	run := typing.tool("run_command", policy.Execute, withTarget(d, d.runCommand),
		"Run a command in a pane, and get its exit status and output. It runs in a subshell, so cd and export do not last. "+
			"After the timeout it goes on running.")
	run.Defaults = map[string]string{"suppress_history": strconv.FormatBool(d.core.Settings().SuppressHistory)}
	return []mcpserver.Tool{run}
}

type runCommandIn struct {
	Command string `json:"command" required:"true"`
	paneIn
	Timeout         float64 `json:"timeout" default:"30" desc:"Seconds to wait, up to the server's ceiling"`
	MaxLines        *int    `json:"max_lines" desc:"Keep only this many lines from the end"`
	SuppressHistory bool    `json:"suppress_history" desc:"Ask the shell, with a leading space, not to remember it. Must be false for several lines"`
}

type runCommandOut struct {
	Pane           tmuxsvc.PaneID `json:"pane_id"`
	ExitStatus     *int           `json:"exit_status"`
	TimedOut       bool           `json:"timed_out"`
	Elapsed        float64        `json:"elapsed_seconds"`
	Output         []string       `json:"output"`
	Truncated      bool           `json:"output_truncated"`
	TruncatedLines int            `json:"output_truncated_lines"`
	Timeout        float64        `json:"effective_timeout"`
}

func (d *libtmux) runCommand(ctx context.Context, target resolved, in runCommandIn) (out runCommandOut, _ error) {
	start := time.Now()
	timeout, err := d.cappedTimeout(in.Timeout)
	switch {
	case err != nil:
		return out, err
	case strings.TrimSpace(in.Command) == "":
		return out, errors.New("command must not be empty")
	case in.SuppressHistory && strings.ContainsAny(in.Command, "\r\n"):
		return out, errors.New("command must be a single line when suppress_history=True; pass suppress_history=false for several")
	}
	cmd, err := d.core.Commands.Submit(ctx, target.Ref, core.Request{
		Request: tracking.Request{Text: in.Command, SuppressHistory: in.SuppressHistory, Subshell: true}, InMode: core.IgnoreMode,
	})
	if err != nil {
		return out, err
	}
	mcpserver.Queued(ctx)
	defer dialect.Heartbeat(ctx, timeout, "waiting for the command")()
	if cmd, err = d.core.Commands.Wait(ctx, cmd.ID, tracking.WaitOptions{Timeout: timeout}); err != nil {
		return out, fmt.Errorf("the command was sent, but the wait for it failed: %w", err)
	} else if cmd.Status == tracking.Lost {
		return out, fmt.Errorf("the command's exit status is unknown: %s", cmd.Reason)
	}
	for _, note := range cmd.Advice {
		mcpserver.Warn(ctx, note)
	}
	tail, err := d.core.Commands.OutputTail(cmd, lastLines(in.MaxLines))
	return runCommandOut{
		Pane: cmd.Pane, ExitStatus: cmd.ExitCode, TimedOut: !cmd.Status.Final(), Elapsed: secondsSince(start),
		Output: tail.Split(), Truncated: tail.Truncated(), TruncatedLines: tail.DroppedLines, Timeout: timeout.Seconds(),
	}, err
}
