// Package ask words a sandbox's requests as questions, and records a person's answers.
// An MCP client's dialog, attach and the command line all go through it.
package ask

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// Inbox is one sandbox's requests, for a person to answer.
type Inbox struct {
	sandbox.Requests
	Log *cmdlog.Log
	// Via is the log's name for where the person answers: an MCP client's, or [cmdlog.Person].
	Via string
}

// Asked returns the requests for which the agent awaits an answer, in the order that it asked.
func (in Inbox) Asked() ([]sandbox.Request, error) {
	all, err := in.All()
	all = slices.DeleteFunc(all, func(r sandbox.Request) bool { return r.Status != sandbox.Waiting || r.Asked.IsZero() })
	slices.SortStableFunc(all, func(a, b sandbox.Request) int { return a.Asked.Compare(b.Asked) })
	return all, err
}

// Decide records and logs an answer, and applies it to the running sandbox. The request needs
// no ID if it is not for once. It reports whether the answer holds only after a restart.
func (in Inbox) Decide(ctx context.Context, r sandbox.Request, choice Choice) (needsRestart bool, err error) {
	status, always := choice.Status(), choice.IsForAlways()
	if status == sandbox.Allowed {
		if err := in.Check(ctx, r.Subject); err != nil {
			return false, err
		}
	}
	switch {
	case always || in.Running():
		err = in.AnswerRequest(r, status, always)
	case status == sandbox.Denied:
		err = in.Revoke(r.Kind, r.What)
	default:
		err = errors.New("no sandbox is running: add --always to allow it for this workspace from now on")
	}
	if err != nil {
		return false, err
	}
	entry := cmdlog.Entry{
		Event: cmdlog.Deny, Workspace: in.Spec.Workspace, Sandbox: in.Spec.Name, Client: in.Via,
		Kind: string(r.Kind), RequestID: string(r.ID), Text: r.What,
	}
	if status == sandbox.Allowed {
		entry.Event = cmdlog.Allow
	}
	switch {
	case always:
		entry.Text += " (always)"
	case r.Once:
		entry.Text += " (once)"
	}
	in.Log.Record(entry)
	if needsRestart, err = in.Apply(ctx, r.Subject); err != nil {
		err = fmt.Errorf("the answer is stored, but the running sandbox may lack it: %w", err)
	}
	return needsRestart, err
}
