package core

import (
	"context"
	"errors"
	"io"

	"github.com/tmux-mcp/tmux-mcp/internal/host"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/review"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Diff writes what a sandbox has changed in the workspace, and reports whether that was cut
// short. A command's id needs no address beside it.
func (svc Sandboxes) Diff(ctx context.Context, a Address, w io.Writer, opts host.DiffOptions) (truncated bool, err error) {
	// An undo's id, or that of a typed line, is no command's.
	cmd, err := Commands(svc).find(ctx, policy.Inspect, tracking.ID(opts.CommandID))
	isCommand := err == nil
	switch {
	case isCommand:
		a = cmd.Server
	case !errors.Is(err, tracking.ErrUnknown):
		return false, err
	}
	s, err := svc.gate.open(ctx, policy.Inspect, a)
	if err != nil {
		return false, err
	}
	result, err := s.host.Diff(w, opts)
	if isCommand && errors.Is(err, host.ErrNoChanges) {
		result.Notes, err = []string{"The command changed nothing, or its changes are no longer kept."}, nil
	}
	svc.gate.warnAll(ctx, result.Notes)
	return result.Truncated, err
}

// Report writes the HTML page of all that happened on the caller's default server.
func (svc Sandboxes) Report(ctx context.Context, w io.Writer) error {
	a := svc.hosts.Resolve(ctx, Address{})
	if err := svc.gate.authorize(ctx, policy.Results|policy.Inspect, a); err != nil {
		return err
	}
	if svc.policy.ChecksTargets() {
		return errors.New("the report covers every pane, and the policy restricts some; a person can run `tmux-mcp report`")
	}
	history := review.Open(svc.settings)
	defer history.Close()
	return history.WriteReport(w, review.Scope{Workspace: svc.log.Workspace(), Sandbox: a.String()})
}
