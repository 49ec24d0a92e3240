package native

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

type waitIn struct {
	CommandID tracking.ID `json:"command_id"`
	Pattern   string      `json:"pattern" desc:"Regex"`
	IdleMS    int         `json:"idle_ms" min:"0"`
	Handoff   bool        `json:"handoff"`
	Cursor    core.Cursor `json:"cursor"`
	outputIn
	timeoutIn
	targetIn
}

type waitOut struct {
	*CommandResult
	// These three hide the command's, since a wait for a person has them too.
	Status  string         `json:"status,omitempty"`
	Pane    tmuxsvc.PaneID `json:"pane,omitzero"`
	Notes   []string       `json:"notes,omitempty"`
	Attach  string         `json:"attach,omitempty"`
	Matched *bool          `json:"matched,omitempty"`
	Text    *string        `json:"text,omitempty"`
}

func (n native) waitTool() mcpserver.Tool {
	return mcpserver.Tool{
		Name:        "wait",
		Description: "Wait for a command to end or ask for input; for it or a pane to print a pattern or go idle; or for a handoff to end.",
		Policy:      policy.Tool{Groups: policy.Results | policy.Capture, Profile: policy.ProfileRead},
		Hints:       mcpserver.ReadOnly,
		Handler:     mcpserver.Typed(n.wait),
	}
}

func (n native) wait(ctx context.Context, in waitIn) (waitOut, error) {
	ctx = in.bound(ctx)
	forOutput := in.Pattern != "" || in.IdleMS > 0
	in.from = in.Cursor
	switch {
	case !in.Cursor.IsZero() && in.CommandID == "":
		return waitOut{}, errors.New("cursor is for a command's output: give its command_id")
	case in.Handoff && forOutput, in.Handoff && in.CommandID != "":
		return waitOut{}, errors.New("wait for one thing at a time: with handoff, give only the pane as target")
	case in.Handoff:
		turn, err := n.awaitReturn(ctx, in.ref(), dialect.Seconds(in.Timeout))
		return waitOut{Status: turn.Status, Pane: turn.Pane, Attach: turn.Attach, Notes: turn.Notes}, err
	case forOutput:
		return n.expect(ctx, in)
	case in.CommandID == "":
		return waitOut{}, errors.New("say what to wait for: command_id, pattern, idle_ms or handoff")
	}
	defer in.heartbeat(ctx, in.CommandID)()
	cmd, err := n.core.Commands.Wait(ctx, in.CommandID, in.waitOptions())
	if err != nil {
		return waitOut{}, err
	}
	return n.waitResult(ctx, cmd, in.outputIn)
}

func (n native) waitResult(ctx context.Context, cmd core.Command, in outputIn) (waitOut, error) {
	result, err := n.commandResult(ctx, cmd, in)
	if err != nil {
		return waitOut{}, err
	}
	return waitOut{CommandResult: result, Status: string(result.Status), Pane: result.Pane, Notes: result.Notes}, nil
}

// expect waits for a pattern or for quiet, in a command's output or else in a pane.
func (n native) expect(ctx context.Context, in waitIn) (out waitOut, err error) {
	watch := core.OutputWatch{From: in.Cursor, Idle: dialect.Seconds(float64(in.IdleMS) / 1000), Timeout: dialect.Seconds(in.Timeout)}
	want := tracking.Expectation{Idle: watch.Idle, Timeout: watch.Timeout}
	if in.Pattern != "" {
		want.Pattern, watch.Searcher, err = compile(in.Pattern)
		if err != nil {
			return out, fmt.Errorf("pattern: %w", err)
		}
	}
	defer dialect.Heartbeat(ctx, watch.Timeout, "waiting for output")()
	if in.CommandID == "" {
		pane, seen, err := n.core.Panes.Expect(ctx, in.ref(), want)
		n.forgetScreen(ctx, in.Server, pane.ID)
		return waitOut{Pane: pane.ID, Matched: &seen.Matched, Text: &seen.Text}, err
	}
	cmd, seen, err := n.core.Commands.AwaitOutput(ctx, in.CommandID, watch)
	if err == nil {
		out, err = n.waitResult(ctx, cmd, in.outputIn)
	}
	out.Matched, out.Text = &seen.Matched, new(termtext.Head(seen.Text, maxSnippet))
	return out, err
}

// compile prepares a pattern for a pane and for a command's output.
func compile(pattern string) (*regexp.Regexp, *buffers.Searcher, error) {
	if len(pattern) > buffers.MaxPattern {
		return nil, nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(pattern), buffers.MaxPattern)
	}
	// Alone first, so that an error quotes only what was given.
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, nil, err
	}
	lines, err := regexp.Compile("(?m)" + pattern)
	if err != nil {
		return nil, nil, err
	}
	searcher, err := buffers.Compile(buffers.Query{Pattern: pattern, Mode: buffers.Regex})
	return lines, searcher, err
}
