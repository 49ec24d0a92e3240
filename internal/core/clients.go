package core

import (
	"context"
	"fmt"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Clients lists the people attached.
func (c *Core) Clients(ctx context.Context, a Address) ([]tmuxsvc.Client, error) {
	return list(ctx, c, a, clientIdentity, func(s *server) ([]tmuxsvc.Client, error) { return s.tmux.Clients(ctx) })
}

func clientIdentity(client tmuxsvc.Client) policy.Target {
	return policy.Target{SessionID: client.Session.String(), SessionName: client.SessionName}
}

// withClients does something to the client of that name or terminal or, given
// none, to those attached to the target's session; with no target, to everyone.
func (c *Core) withClients(ctx context.Context, op policy.Group, ref Ref, name string, do func(*server, tmuxsvc.Client) error) error {
	s, err := c.reach(ctx, op, ref.Server)
	if err != nil {
		return err
	}
	var at place
	if name == "" && ref.Target != "" {
		if at, err = c.locate(ctx, op, ref, sessionOnly); err != nil {
			return err
		}
	}
	all, err := s.tmux.Clients(ctx)
	if err != nil {
		return err
	}
	var chosen []tmuxsvc.Client
	for _, client := range all {
		if name != "" && name != client.Name && name != client.TTY || at.server != nil && client.Session != at.pane.Session {
			continue
		}
		if err := c.policy.CheckChange(clientIdentity(client)); err != nil {
			return err
		}
		seat := s.at(tmuxsvc.Pane{Session: client.Session})
		if err := seat.respectHolds(ctx, op, theSession); err != nil {
			return err
		}
		chosen = append(chosen, client)
	}
	if len(chosen) == 0 && name != "" {
		return fmt.Errorf("client %q %w", name, tmuxsvc.ErrNotFound)
	} else if len(chosen) == 0 {
		return ErrNobodyAttached
	}
	for _, client := range chosen {
		if err := do(s, client); err != nil {
			return err
		}
	}
	return nil
}

// ErrNobodyAttached means that an operation on clients found none.
var ErrNobodyAttached = fmt.Errorf("nobody is attached, so a client was %w", tmuxsvc.ErrNotFound)

// Detach detaches the named client or, given none, those on the target's session, or all.
func (c *Core) Detach(ctx context.Context, ref Ref, name string) error {
	return c.withClients(ctx, policy.Kill, ref, name, func(s *server, client tmuxsvc.Client) error {
		return s.tmux.Detach(ctx, client)
	})
}

// Switch shows another session to the clients that [Core.Detach] would choose.
func (c *Core) Switch(ctx context.Context, ref Ref, name string, session tmuxsvc.Target) error {
	to, err := c.locate(ctx, policy.Move, ref.To(session), sessionOnly)
	if err != nil {
		return err
	}
	return c.withClients(ctx, policy.Move, ref, name, func(s *server, client tmuxsvc.Client) error {
		return s.tmux.Switch(ctx, client, to.pane.Session)
	})
}

// Announce shows text in the status line of the clients that [Core.Detach] would choose.
func (c *Core) Announce(ctx context.Context, ref Ref, name, text string) error {
	return c.withClients(ctx, policy.Handoff, ref, name, func(s *server, client tmuxsvc.Client) error {
		return s.tmux.Announce(ctx, client, text)
	})
}
