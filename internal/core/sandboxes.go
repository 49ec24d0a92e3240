package core

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/host"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Sandboxes creates, stops and reviews sandboxes.
type Sandboxes struct{ *shared }

// Prepare starts the default sandbox, as [host.Registry.Prepare] says.
func (svc Sandboxes) Prepare(ctx context.Context, failed func(error)) error {
	return svc.hosts.Prepare(ctx, failed)
}

// Sweep clears crashed sandboxes and stops idle ones, as [Sandboxes.Prepare] does by itself.
func (svc Sandboxes) Sweep() { svc.hosts.Sweep() }

// Join gives a client sandboxes of its own, as [host.Registry.Join] says.
func (svc Sandboxes) Join(ctx context.Context, clientID string) (_ context.Context, leave func()) {
	return svc.hosts.Join(ctx, clientID)
}

// Create starts a sandbox, with a session in it, and returns that session's pane.
// An empty name gets a random one.
func (svc Sandboxes) Create(ctx context.Context, name string, asked Confinement, session tmuxsvc.SessionSpec, start Start) (Address, tmuxsvc.Pane, error) {
	a, badName := host.Named(cmp.Or(name, randomName("box")))
	a = svc.hosts.Resolve(ctx, a)
	session.Name = svc.conventions.DefaultSession
	err := cmp.Or(svc.gate.authorize(ctx, policy.Sandbox, a), badName, svc.policy.CheckSessionName(session.Name), svc.gate.checkNewStart(ctx, a, &start))
	if err != nil {
		return a, tmuxsvc.Pane{}, err
	}
	s, err := svc.hosts.Create(ctx, a, asked)
	if err != nil {
		return a, tmuxsvc.Pane{}, err
	}
	pane, err := s.newSession(ctx, svc.conventions, session, start)
	if err != nil {
		err = errors.Join(err, svc.hosts.Stop(context.WithoutCancel(ctx), a))
	}
	return a, pane, err
}

func randomName(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:6]) }

// Stop ends a sandbox and everything in it. It never drops an overlay's changes.
func (svc Sandboxes) Stop(ctx context.Context, a Address) error {
	a = svc.hosts.Resolve(ctx, a)
	if a.Sandbox() == "" {
		return fmt.Errorf("%s is not a sandbox; its sessions can be killed one by one", a)
	}
	s, err := svc.gate.open(ctx, policy.Sandbox|policy.Kill, a)
	if err == nil {
		err = svc.gate.check(ctx, s.whole(), policy.Kill, wholeServer)
	}
	if err != nil {
		return err
	}
	return svc.hosts.Stop(ctx, a)
}
