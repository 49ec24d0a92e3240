package core

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Command is a tracked command, and the server that it is on.
type Command struct {
	tracking.Command
	Server Address
	// Untracked says that it was only typed, so its end and its output stay unknown.
	Untracked bool
	// Advice holds the sandbox's notes: that it was restarted, or how it made the command fail.
	Advice []string
	origin origin
}

// origin is what the policy must know of a command after its pane has gone.
// It is stored as the record's label, so its keys are part of that format.
type origin struct {
	// Home is the default sandbox of the workspace, and so stands for it.
	Home        string            `json:"home"`
	Session     tmuxsvc.SessionID `json:"session"`
	SessionName string            `json:"session_name"`
	Label       string            `json:"label,omitempty"`
	Untracked   bool              `json:"untracked,omitempty"`
	Advice      []string          `json:"advice,omitempty"`
}

func (c *Core) originOf(p place, req tracking.Request) origin {
	return origin{c.home, p.pane.Session, p.pane.SessionName, req.Label, req.Untracked, nil}
}

func (o origin) encode() string {
	text, _ := json.Marshal(o) // strings always encode
	return string(text)
}

func unwrap(tracked tracking.Command) Command {
	cmd := Command{Command: tracked}
	// A damaged record is left with no origin, and so with no claim to a sandbox.
	_ = json.Unmarshal([]byte(tracked.Label), &cmd.origin)
	cmd.Server, _ = ParseAddress(tracked.Server)
	cmd.Label, cmd.Untracked, cmd.Advice = cmd.origin.Label, cmd.origin.Untracked, cmd.origin.Advice
	return cmd
}

// command begins an operation on a command. It needs no server, which may be gone.
func (c *Core) command(ctx context.Context, op policy.Group, id tracking.ID) (Command, error) {
	if err := c.policy.Allow(ctx, op); err != nil {
		return Command{}, err
	}
	tracked, err := c.tracker.Get(id)
	cmd := unwrap(tracked)
	if errors.Is(err, tracking.ErrUnknown) || err == nil && !c.isOurs(ctx, cmd) {
		return Command{}, fmt.Errorf("%w %.60q: it was never run here, or its record has been pruned", tracking.ErrUnknown, id)
	}
	if err == nil {
		err = firstError(c.authorize(ctx, op, cmd.Server), c.policy.CheckReach(cmd.identity()))
	}
	if err != nil {
		return Command{}, err
	}
	return cmd, nil
}

// isOurs keeps the commands of other workspaces' and other clients' sandboxes apart.
func (c *Core) isOurs(ctx context.Context, cmd Command) bool {
	return cmd.Server.Kind() != SandboxServer || cmd.origin.Home == c.home && tenantOf(ctx).owns(cmd.Server.sandbox)
}

func (c *Core) visible(ctx context.Context, cmd Command) bool {
	return c.isOurs(ctx, cmd) && c.policy.Visible(cmd.identity())
}

func (cmd Command) identity() policy.Target {
	return policy.Target{SessionID: cmd.origin.Session.String(), SessionName: cmd.origin.SessionName, PaneID: cmd.Pane.String()}
}

func isGone(err error) bool { return isMissing(err) || errors.Is(err, sandbox.ErrNotFound) }

// withTracking calls do with the tracking of a command's server. If that is a
// sandbox that has ended, do gets one that finds the command lost.
func (c *Core) withTracking(ctx context.Context, cmd Command, do func(*tracking.Server) (tracking.Command, error)) (Command, error) {
	for {
		var tracked tracking.Command
		s, err := c.server(ctx, cmd.Server)
		switch {
		case err == nil:
			tracked, err = do(s.track)
		case isGone(err):
			remains := c.tracker.Server(tracking.ServerConfig{Name: cmd.Server.String(), Starter: boxStarter{}})
			tracked, err = awaitLoss(ctx, remains, cmd.ID)
		}
		if !errors.Is(err, tracking.ErrClosed) || c.life.Err() != nil {
			return unwrap(tracked), err
		}
	}
}

func awaitLoss(ctx context.Context, remains *tracking.Server, id tracking.ID) (tracking.Command, error) {
	const patience = 15 * time.Second
	defer remains.Close()
	return remains.Wait(ctx, id, tracking.WaitOptions{Timeout: patience})
}

// Output opens what a command has printed so far. The caller closes it.
func (c *Core) Output(cmd Command) (*tracking.Output, error) { return c.tracker.Output(cmd.ID) }

// Commands returns up to limit of a server's commands that keep accepts, newest
// first. A limit of zero is none, and a nil keep accepts all.
func (c *Core) Commands(ctx context.Context, a Address, limit int, keep func(Command) bool) ([]Command, error) {
	a = c.Resolve(ctx, a)
	if err := c.authorize(ctx, policy.Results, a); err != nil {
		return nil, err
	}
	name := a.String()
	found, err := c.tracker.Recent(limit, func(tracked tracking.Command) bool {
		if tracked.Server != name {
			return false
		}
		cmd := unwrap(tracked)
		return c.visible(ctx, cmd) && (keep == nil || keep(cmd))
	})
	commands := make([]Command, len(found))
	// If the server cannot be reached, the records are the best that is known.
	// One patience covers them all: a dead host is slow to fail each time.
	const patience = 10 * time.Second
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i, tracked := range found {
		if commands[i] = unwrap(tracked); tracked.Status.Final() || asking.Err() != nil {
			continue
		}
		if now, err := c.await(asking, commands[i], tracking.WaitOptions{}); err == nil {
			commands[i] = now
		}
	}
	return commands, err
}

// RecentCommands returns up to limit commands, newest first and as last recorded,
// of the default server and of those that this process has open.
func (c *Core) RecentCommands(ctx context.Context, limit int) ([]Command, error) {
	if err := c.policy.Allow(ctx, policy.Results); err != nil {
		return nil, err
	}
	servers := map[string]bool{}
	for _, a := range append(c.servers.addresses(), c.Resolve(ctx, Address{})) {
		servers[a.String()] = c.authorize(ctx, policy.Results, a) == nil
	}
	var commands []Command
	_, err := c.tracker.Recent(limit, func(tracked tracking.Command) bool {
		if !servers[tracked.Server] {
			return false
		}
		cmd := unwrap(tracked)
		visible := c.visible(ctx, cmd)
		if visible {
			commands = append(commands, cmd)
		}
		return visible
	})
	return commands, err
}
