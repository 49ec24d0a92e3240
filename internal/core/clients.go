package core

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/tmux-mcp/tmux-mcp/internal/core/slot"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Client is an MCP client that stays connected between its calls.
type Client struct {
	// Name is what it calls itself.
	Name string
	// Connection identifies it, and ends when it leaves.
	Connection context.Context
}

// SeparateClients gives each client a default session that no other live one has. identify
// returns zero for a call that belongs to none. Call it before [Core.Start].
func (c *Core) SeparateClients(identify func(context.Context) Client) { c.identify = identify }

// clientSession is where a client's calls go if they name no target.
type clientSession struct {
	// name is empty for [Conventions.DefaultSession].
	name string
	// pane is the one that such a call last reached.
	pane atomic.Pointer[tmuxsvc.Target]

	choose sync.Once
	slot   slot.Slot
}

// clientSessions holds those of one server's clients. Calls of no known client have the key nil.
type clientSessions struct {
	byClient sync.Map
	closed   atomic.Bool
}

// peekSession returns the [clientSession] of a call's client, which may have no name yet.
func (g gate) peekSession(ctx context.Context, s *server) (*clientSession, Client) {
	client := g.identify(ctx)
	own, found := s.clients.byClient.Load(client.Connection)
	if !found {
		own, found = s.clients.byClient.LoadOrStore(client.Connection, &clientSession{})
	}
	if !found && client.Connection != nil {
		context.AfterFunc(client.Connection, func() { s.clients.release(client.Connection) })
	}
	return own.(*clientSession), client
}

// clientSession returns the session of a call's client, which it chooses on first use.
func (g gate) clientSession(ctx context.Context, s *server) *clientSession {
	own, client := g.peekSession(ctx, s)
	own.choose.Do(func() {
		alone := g.settings.SandboxPerClient && s.config.Address.Sandbox() != ""
		if client.Connection != nil && g.conventions.DefaultSession != "" && !alone && !s.clients.closed.Load() {
			own.name = g.takeSession(ctx, s, client, own)
		}
	})
	return own
}

// takeSession returns the name of a later client's session, or nothing for the usual one.
func (g gate) takeSession(ctx context.Context, s *server, client Client, own *clientSession) string {
	var err error
	own.slot, err = slot.Take(g.settings.StateDir, s.config.Address.String(), slot.Owner{Epoch: s.config.Started, Name: client.Name, Parent: os.Getppid()})
	if err == nil && own.slot.Number == 0 {
		return ""
	}
	name := fmt.Sprintf("%s-%d", g.conventions.DefaultSession, own.slot.Number+1)
	if err == nil {
		err = cmp.Or(g.policy.CheckReach(policy.Target{SessionName: name}), g.policy.CheckSessionName(name), g.policy.CheckNewPane())
	}
	if err != nil {
		g.warn(ctx, fmt.Sprintf("Another client may be using this shell too, since you cannot have your own: %v.", err))
		return ""
	}
	return name
}

func (o *clientSessions) release(client any) {
	if value, found := o.byClient.LoadAndDelete(client); found {
		own := value.(*clientSession)
		own.choose.Do(func() {}) // waits for a choice that is being made
		own.slot.Release()
	}
}

func (o *clientSessions) close() {
	o.closed.Store(true)
	for client := range o.byClient.Range {
		o.release(client)
	}
}
