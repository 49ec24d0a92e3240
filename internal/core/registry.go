package core

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// registry holds the open servers, and opens each only once however many ask.
type registry struct {
	mu      sync.Mutex
	entries map[Address]*opening
}

type opening struct {
	done   chan struct{}
	server *server
	err    error
}

// claim returns the address's entry, and whether it falls to the caller to fill it.
func (r *registry) claim(a Address) (entry *opening, first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if entry := r.entries[a]; entry != nil {
		return entry, false
	}
	if r.entries == nil {
		r.entries = map[Address]*opening{}
	}
	entry = &opening{done: make(chan struct{})}
	r.entries[a] = entry
	return entry, true
}

// remove reports whether the entry was still there, for the caller to close.
func (r *registry) remove(a Address, entry *opening) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries[a] != entry {
		return false
	}
	delete(r.entries, a)
	return true
}

// forget closes the address's server, if it has one.
func (r *registry) forget(a Address) {
	r.mu.Lock()
	entry := r.entries[a]
	r.mu.Unlock()
	if entry == nil {
		return
	}
	if <-entry.done; r.remove(a, entry) && entry.server != nil {
		entry.server.close()
	}
}

// peek returns the address's server if it is open or being opened, and otherwise nil.
func (r *registry) peek(a Address) *server {
	r.mu.Lock()
	entry := r.entries[a]
	r.mu.Unlock()
	if entry == nil {
		return nil
	}
	<-entry.done
	return entry.server
}

func (r *registry) addresses() []Address {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.entries))
}

// drain empties the registry and returns what was open.
func (r *registry) drain() []*server {
	r.mu.Lock()
	entries := r.entries
	r.entries = nil
	r.mu.Unlock()
	var open []*server
	for _, entry := range entries {
		if <-entry.done; entry.server != nil {
			open = append(open, entry.server)
		}
	}
	return open
}

// server returns the server at a resolved address.
func (c *Core) server(ctx context.Context, a Address) (*server, error) {
	return c.serverFrom(ctx, a, c.open)
}

// serverFrom is server with a way to open it, which is used unless it is open.
func (c *Core) serverFrom(ctx context.Context, a Address, open func(context.Context, Address) (*server, error)) (*server, error) {
	for c.life.Err() == nil {
		entry, first := c.servers.claim(a)
		if first {
			// Others may be waiting too, so this caller's patience is not the limit.
			go func() {
				defer close(entry.done)
				if entry.server, entry.err = open(c.life, a); entry.err != nil {
					c.servers.remove(a, entry)
				}
			}()
		}
		select {
		case <-entry.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		// Another call that failed to create it, or to find it, says nothing about this one.
		if !first && (errors.Is(entry.err, tmuxsvc.ErrExists) || errors.Is(entry.err, sandbox.ErrNotFound)) {
			continue
		}
		if entry.err != nil || first || !entry.server.stopped() {
			return entry.server, entry.err
		}
		entry.server.restarting.Lock() // until a restart of ours has set its cause
		if c.servers.peek(a) == entry.server {
			c.restarts.add(entry.server)
		}
		removed := c.servers.remove(a, entry)
		entry.server.restarting.Unlock()
		if removed {
			entry.server.close()
		}
	}
	return nil, errors.New("tmux-mcp is shutting down")
}
