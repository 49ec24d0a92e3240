package core

import (
	"context"
	"fmt"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// People deals with those who attach: their clients, and the panes that they hold.
type People struct{ *shared }

// Clients lists the people attached.
func (svc People) Clients(ctx context.Context, a Address) ([]tmuxsvc.Client, error) {
	return list(ctx, svc.gate, a, clientIdentity, func(s *server) ([]tmuxsvc.Client, error) { return s.tmux.Clients(ctx) })
}

func clientIdentity(client tmuxsvc.Client) policy.Target {
	return policy.Target{SessionID: client.Session.String(), SessionName: client.SessionName}
}

// withClients does something to the client of that name or terminal or, given
// none, to those attached to the target's session; with no target, to everyone.
func (svc People) withClients(ctx context.Context, op policy.Group, ref Ref, name string, do func(*server, tmuxsvc.Client) error) error {
	s, err := svc.gate.open(ctx, op, ref.Server)
	if err != nil {
		return err
	}
	var at resolvedTarget
	if name == "" && ref.Target != "" {
		if at, err = svc.gate.resolve(ctx, op, ref, sessionOnly); err != nil {
			return err
		}
	}
	all, err := s.tmux.Clients(ctx)
	if err != nil {
		return err
	}
	var chosen []tmuxsvc.Client
	for _, client := range all {
		otherName := name != "" && name != client.Name && name != client.TTY
		otherSession := at.server != nil && client.Session != at.pane.Session
		if otherName || otherSession {
			continue
		}
		if err := svc.policy.CheckChange(clientIdentity(client)); err != nil {
			return err
		}
		session := s.at(tmuxsvc.Pane{Session: client.Session})
		if err := session.checkHolds(ctx, op, theSession); err != nil {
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
func (svc People) Detach(ctx context.Context, ref Ref, name string) error {
	return svc.withClients(ctx, policy.Kill, ref, name, func(s *server, client tmuxsvc.Client) error {
		return s.tmux.Detach(ctx, client)
	})
}

// Switch shows another session to the clients that [People.Detach] would choose.
func (svc People) Switch(ctx context.Context, ref Ref, name string, session tmuxsvc.Target) error {
	to, err := svc.gate.resolve(ctx, policy.Move, ref.To(session), sessionOnly)
	if err != nil {
		return err
	}
	return svc.withClients(ctx, policy.Move, ref, name, func(s *server, client tmuxsvc.Client) error {
		return s.tmux.Switch(ctx, client, to.pane.Session)
	})
}

// Announce shows text in the status line of the clients that [People.Detach] would choose.
func (svc People) Announce(ctx context.Context, ref Ref, name, text string) error {
	return svc.withClients(ctx, policy.Handoff, ref, name, func(s *server, client tmuxsvc.Client) error {
		return s.tmux.Announce(ctx, client, text)
	})
}
