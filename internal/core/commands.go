package core

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/host"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Commands runs tracked commands, and reads their results.
type Commands struct{ *shared }

// Command is a tracked command, and the server that it is on.
type Command struct {
	tracking.Command
	Server Address
	// Untracked says that it was only typed, so its end and its output stay unknown.
	Untracked bool
	// Advice holds the sandbox's notes: that it was restarted, or how it made the command fail.
	Advice []string
	// BehindPort is set by [Commands.WaitUnlessBehindServer].
	BehindPort uint16
	origin     origin
}

// origin is what must be known of a command after its pane has gone.
// It is stored as the record's label, so its keys are part of that format.
type origin struct {
	// Workspace is a [host.Resolver.WorkspaceID].
	Workspace   string            `json:"home"`
	Session     tmuxsvc.SessionID `json:"session"`
	SessionName string            `json:"session_name"`
	Label       string            `json:"label,omitempty"`
	Untracked   bool              `json:"untracked,omitempty"`
	Advice      []string          `json:"advice,omitempty"`
	// WorkspacePath and Client are for the log, to which another process may write the command's end.
	WorkspacePath string `json:"workspace,omitempty"`
	Client        string `json:"client,omitempty"`
}

func (o origin) encode() string {
	text, _ := json.Marshal(o) // strings always encode
	return string(text)
}

func commandOf(tracked tracking.Command) Command {
	cmd := Command{Command: tracked}
	// A damaged label leaves the origin empty, so the command matches no workspace.
	_ = json.Unmarshal([]byte(tracked.Label), &cmd.origin)
	cmd.Server, _ = host.ParseAddress(tracked.Server)
	cmd.Label, cmd.Untracked = cmd.origin.Label, cmd.origin.Untracked
	cmd.Advice = slices.Concat(cmd.origin.Advice, cmd.Explanation)
	return cmd
}

// find begins an operation on a command. It needs no server, which may be gone.
func (svc Commands) find(ctx context.Context, op policy.Group, id tracking.ID) (Command, error) {
	if err := svc.policy.Allow(ctx, op); err != nil {
		return Command{}, err
	}
	tracked, err := svc.tracker.Get(id)
	cmd := commandOf(tracked)
	hidden := err == nil && !svc.isOurs(ctx, cmd)
	if hidden || errors.Is(err, tracking.ErrUnknown) {
		return Command{}, fmt.Errorf("%w %.60q: it was never run here, or its record has been pruned", tracking.ErrUnknown, id)
	}
	if err == nil {
		err = cmp.Or(svc.gate.authorize(ctx, op, cmd.Server), svc.policy.CheckReach(cmd.identity()))
	}
	if err != nil {
		return Command{}, err
	}
	return cmd, nil
}

// isOurs keeps the commands of other workspaces' and other clients' sandboxes apart.
func (svc Commands) isOurs(ctx context.Context, cmd Command) bool {
	return !svc.hosts.Private(ctx, cmd.Server, cmd.origin.Workspace)
}

func (svc Commands) visible(ctx context.Context, cmd Command) bool {
	return svc.isOurs(ctx, cmd) && svc.policy.Visible(cmd.identity())
}

func (cmd Command) identity() policy.Target {
	return policy.Target{SessionID: cmd.origin.Session.String(), SessionName: cmd.origin.SessionName, PaneID: cmd.Pane.String()}
}

// Wait waits for a command. With [ErrTooManyWaits] it returns the command's present state too.
func (svc Commands) Wait(ctx context.Context, id tracking.ID, opts tracking.WaitOptions) (Command, error) {
	cmd, err := svc.find(ctx, policy.Results, id)
	if err != nil || cmd.Status.Final() {
		return cmd, err
	}
	var refused error
	if opts.Timeout > briefWait {
		var release func()
		release, refused = svc.waits.acquire()
		if refused == nil {
			defer release()
		} else {
			opts.Timeout = briefWait
		}
	}
	cmd, err = svc.await(ctx, cmd, opts)
	timedOut := cmd.Status == tracking.Queued || cmd.Status == tracking.Running
	if err == nil && timedOut {
		err = refused
	}
	return cmd, err
}

func (svc Commands) await(ctx context.Context, cmd Command, opts tracking.WaitOptions) (Command, error) {
	deadline := time.Now().Add(opts.Timeout)
	return svc.withTracking(ctx, cmd, func(track *tracking.Server) (tracking.Command, error) {
		opts.Timeout = max(time.Until(deadline), 0)
		return track.Wait(ctx, cmd.ID, opts)
	})
}

// Cancel removes a queued command or interrupts a running one. With force it goes on to kill it.
func (svc Commands) Cancel(ctx context.Context, id tracking.ID, force bool) (Command, error) {
	cmd, err := svc.find(ctx, policy.Execute, id)
	if err != nil || cmd.Status.Final() {
		return cmd, err
	}
	_, err = svc.gate.resolve(ctx, policy.Execute, Ref{cmd.Server, cmd.Pane.Target()}, thePane)
	if err != nil && !host.IsGone(err) {
		return Command{}, err
	}
	return svc.withTracking(ctx, cmd, func(track *tracking.Server) (tracking.Command, error) {
		return track.Cancel(ctx, id, force)
	})
}

// withTracking calls do with the [tracking.Server] of a command's server. For a sandbox that
// has ended, it passes one that reports the command as lost.
func (svc Commands) withTracking(ctx context.Context, cmd Command, do func(*tracking.Server) (tracking.Command, error)) (Command, error) {
	for {
		var tracked tracking.Command
		s, err := svc.hosts.Open(ctx, cmd.Server)
		switch {
		case err == nil:
			tracked, err = do(s.track)
		case host.IsGone(err):
			tracked, err = awaitLoss(ctx, svc.tracker.Server(host.Gone(cmd.Server)), cmd.ID)
		}
		if !errors.Is(err, tracking.ErrClosed) || svc.life.Err() != nil {
			return commandOf(tracked), err
		}
	}
}

func awaitLoss(ctx context.Context, gone *tracking.Server, id tracking.ID) (tracking.Command, error) {
	defer gone.Close()
	return gone.Wait(ctx, id, tracking.WaitOptions{Timeout: 15 * time.Second})
}

// Output opens what a command has printed so far. The caller closes it.
func (svc Commands) Output(cmd Command) (*tracking.Output, error) { return svc.tracker.Output(cmd.ID) }

// List returns up to limit of a server's commands for which keep is true, newest first. Zero
// means no limit, and a nil keep accepts all.
func (svc Commands) List(ctx context.Context, a Address, limit int, keep func(Command) bool) ([]Command, error) {
	a = svc.hosts.Resolve(ctx, a)
	if err := svc.gate.authorize(ctx, policy.Results, a); err != nil {
		return nil, err
	}
	name := a.String()
	found, err := svc.tracker.Recent(limit, func(tracked tracking.Command) bool {
		if tracked.Server != name {
			return false
		}
		cmd := commandOf(tracked)
		wanted := keep == nil || keep(cmd)
		return wanted && svc.visible(ctx, cmd)
	})
	commands := make([]Command, len(found))
	// If the server cannot be reached, the records are the best that is known.
	// One timeout covers them all: a dead host is slow to fail each time.
	asking, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for i, tracked := range found {
		commands[i] = commandOf(tracked)
		if tracked.Status.Final() || asking.Err() != nil {
			continue
		}
		if now, err := svc.await(asking, commands[i], tracking.WaitOptions{}); err == nil {
			commands[i] = now
		}
	}
	return commands, err
}

// Recent returns up to limit commands, newest first and as last recorded,
// of the default server and of those that this process has open.
func (svc Commands) Recent(ctx context.Context, limit int) ([]Command, error) {
	if err := svc.policy.Allow(ctx, policy.Results); err != nil {
		return nil, err
	}
	servers := map[string]bool{}
	for _, a := range append(svc.hosts.Addresses(), svc.hosts.Resolve(ctx, Address{})) {
		servers[a.String()] = svc.gate.authorize(ctx, policy.Results, a) == nil
	}
	var commands []Command
	_, err := svc.tracker.Recent(limit, func(tracked tracking.Command) bool {
		if !servers[tracked.Server] {
			return false
		}
		cmd := commandOf(tracked)
		visible := svc.visible(ctx, cmd)
		if visible {
			commands = append(commands, cmd)
		}
		return visible
	})
	return commands, err
}
